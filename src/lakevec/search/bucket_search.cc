#include "lakevec/search/bucket_search.h"

#include <algorithm>
#include <cmath>

#include "lakevec/base/parallel_io.h"
#include "lakevec/filter/evaluator.h"
#include "lakevec/search/doubts.h"
#include "lakevec/search/part_scan.h"
#include "lakevec/search/reranker.h"
#include "lakevec/search/search_options.h"

namespace lakevec {
namespace {

constexpr size_t kQueriesPerMergeTask = 256;

// A query whose first search is in doubt is searched again, with this many times the capacity. It
// then needs more confidence too, since the codes also misled the stopping rule.
constexpr size_t kGrowthIfInDoubt = 2 * Shortlists::kMaxGrowth;
constexpr double kConfidenceIfInDoubt = 4;
// Queries in doubt are searched a few at a time, so that their lists hold at most this in all.
constexpr size_t kMaxCandidatesInDoubt = 2 << 20;
// A rerank reads scattered rows for one query, and a scan consecutive ones for many.
constexpr size_t kScannedRowsPerRerankedRow = 8;
// For a lower recall, the margin is so narrow that ordinary hits would count as misjudged.
constexpr double kLeastRecallToDoubtCodes = 0.9;
// A search that doubts its codes takes at least the margin of this recall. A narrower one would
// send so many queries to a scan that it saved nothing.
constexpr double kRecallOfDoubtingMargin = 0.95;
// Among irregular lists, ivf-pq reaches about this recall, since its codebooks do not fit their
// rows.
constexpr double kRecallOfIrregularPq = 0.96;

std::vector<float> GatherQueries(Matrix all, std::span<const uint32_t> numbers) {
  std::vector<float> values;
  for (const uint32_t i : numbers) values.insert(values.end(), all.row(i), all.row(i + 1));
  return values;
}

// List i of `from` is for the query numbers[i] of `to`.
void MoveCandidates(Shortlists& from, std::span<const uint32_t> numbers, Shortlists& to) {
  for (size_t i = 0; i < numbers.size(); ++i) {
    for (const Candidate candidate : from.Take(i)) to.Offer(numbers[i], candidate);
  }
}

class BucketSearcher {
 public:
  enum class Attempt { kFirst, kSecond };

  BucketSearcher(Context& context, const SearchPlan& plan, const ShardPlan& shard,
                 const BucketQuery& query, Shortlists& shared, Attempt attempt = Attempt::kFirst)
      : context_(context),
        plan_(plan),
        shard_(shard),
        query_(query),
        request_(query.request),
        shared_(shared),
        attempt_(attempt),
        capacity_(std::max(shared.capacity(), kMinHitsJudged)),
        recall_(RecallToAimFor(request_)),
        given_width_(request_.nprobe ? request_.nprobe : request_.l_search),
        reranks_all_(attempt == Attempt::kSecond) {
    for (const auto& [segment, parts] : shard.indexed) {
      const size_t live = plan.LiveRows(parts);
      if (live > 0) levels_.push_back({*segment, parts, live, plan.StoredRows(parts)});
      indexed_live_rows_ += live;
    }
  }

  void Run() {
    if (FitsTheShortlist()) {
      std::ranges::fill(query_.is_reranked, 1);
      return ScanAll(shard_.parts);
    }
    SearchLevels();
    ScanAll(shard_.unindexed);
  }

  void Prefetch() const {
    if (FitsTheShortlist()) return PrefetchParts(context_, plan_, shard_.parts);
    ParallelIo(true, levels_.size(), [&](size_t i) {
      const Level& level = levels_[i];
      bool scans = true;
      TryPayload(level.segment, [&] {
        const auto index = level.segment.payload->Open(context_);
        const size_t width = ChooseWidth(level, *index);
        scans = PrefersScan(level, *index, width);
        if (!scans) index->Preload(context_, query_.queries, Prepare(level, index->facts(), width));
      });
      if (scans) PrefetchParts(context_, plan_, level.parts);
    });
  }

 private:
  struct Level {
    const Segment& segment;
    PartRange parts;
    size_t live_rows;
    size_t stored_rows;
  };

  const BucketLayout* layout() const { return shard_.shard->bucket.get(); }

  bool IsScreened() const { return shard_.deferred != nullptr || query_.excluded.keys != nullptr; }

  Shortlists OwnLists(size_t queries, const ExcludedRows& excluded, size_t capacity) const {
    return {queries, capacity, shared_.groups(),
            MakeScreen(context_, plan_, shard_, queries, excluded)};
  }

  // A shortlist is cut to the live rows of all shards, so its length could otherwise make this
  // shard's search depend on which other shards a worker has.
  bool FitsTheShortlist() const { return plan_.LiveRows(shard_.parts) <= shared_.capacity(); }

  // The caller's width, or else the one that a typical query will need.
  size_t ChooseWidth(const Level& level, const Index& index) const {
    if (given_width_) return std::min<size_t>(*given_width_, index.max_width());
    // If hits and hidden rows are spread evenly, the level's hits are among this many of its
    // nearest rows. A graph's beam does not count hidden rows.
    const bool is_graph = index.facts().type == IndexType::kDiskAnn;
    const size_t depth =
        CeilDiv(query_.k * (is_graph ? level.live_rows : level.stored_rows), indexed_live_rows_);
    return level.segment.calibration.ChooseUsualWidth(depth, recall_, index);
  }

  // Whether scoring the level's live rows exactly serves better than its index.
  bool PrefersScan(const Level& level, const Index& index, size_t width) const {
    const IndexFacts facts = index.facts();
    if (width > index.max_width()) return true;
    if (facts.rows < kMinRowsForModel && HasCoarseCodes(facts.type)) return true;
    const auto live = static_cast<double>(level.live_rows);
    if (live < index.Cost(width, live / static_cast<double>(level.stored_rows))) return true;
    // A builder that measured confidences has also linked every row well.
    return !given_width_ && level.segment.calibration.confidences.empty() &&
           index.MayHaveUnreachableRows();
  }

  // A caller who asks for that expects to lose nothing. Such a search reranks all of the shard's
  // contenders before they must compete with those of other shards.
  bool ProbesEveryList(const IndexFacts& facts, size_t width) const {
    return given_width_ && !request_.refine && facts.lists > 1 && width >= facts.lists;
  }

  // Whether CodesMisled applies to a search of this index.
  bool DoubtsCodes(const IndexFacts& facts) const {
    return facts.type == IndexType::kIvfPq && !given_width_ && !request_.refine &&
           recall_ >= kLeastRecallToDoubtCodes;
  }

  IndexSearch Prepare(const Level& level, const IndexFacts& facts, size_t width) const {
    const Calibration& calibration = level.segment.calibration;
    IndexSearch search{
        .width = width, .first_row = plan_.first_rows[level.parts.begin], .k = query_.k};
    if (!given_width_) {
      // Hidden rows may be the central ones of their clusters, which leaves hits that are harder to
      // find than any that calibration saw. That cannot be so if hardly any or nearly all are
      // hidden.
      const double live = shard_.passing_share * static_cast<double>(level.live_rows) /
                          static_cast<double>(level.stored_rows);
      search.confidence =
          calibration.ChooseConfidence(query_.k, recall_, facts) * (1 + live * (1 - live));
      const bool is_second = attempt_ == Attempt::kSecond;
      if (is_second) *search.confidence *= kConfidenceIfInDoubt;
      search.irregular_lists = calibration.irregular_lists;
      // Under inner product, no depth of rerank makes up for the codes of irregular rows.
      search.declines_irregular =
          facts.type == IndexType::kIvfPq &&
          (recall_ > kRecallOfIrregularPq || (is_second && facts.metric == Metric::kInnerProduct));
    }
    if (request_.max_distance) search.max_distance = static_cast<float>(*request_.max_distance);
    if (request_.refine != 0) search.bias = calibration.bias;
    if (!request_.refine) {
      const double recall =
          DoubtsCodes(facts) ? std::max(recall_, kRecallOfDoubtingMargin) : recall_;
      search.rerank_margin = calibration.ChooseRerankMargin(recall, facts);
    }
    search.least_spread = calibration.spread();
    search.codes = calibration.codes;
    // Two searches keep the safe default: one that must lose nothing, and one without a rerank,
    // which would return a floor that is too high as its row's distance.
    if (request_.refine != 0 && !ProbesEveryList(facts, width))
      search.sign_deviations = SignDeviations(recall_);
    return search;
  }

  void SearchLevels() {
    const size_t capacity = capacity_ * (attempt_ == Attempt::kSecond ? kGrowthIfInDoubt : 1);
    // An optional payload that fails midway has left some of its rows in the lists. The next
    // attempt starts afresh, and scans its rows.
    for (bool is_done = levels_.empty(); !is_done;) {
      Shortlists found = OwnLists(query_.queries.rows, query_.excluded, capacity);
      is_done = std::ranges::all_of(
          levels_, [&](const Level& level) { return TrySearchLevel(level, found); });
      if (is_done) Merge(found);
    }
  }

  bool TrySearchLevel(const Level& level, Shortlists& found) {
    const int32_t number = level.segment.sources.meta.level;
    StepMeter meter(query_.explanation, "search");
    std::shared_ptr<const Index> index;
    size_t width = 0;
    bool scans = true;
    const auto open = [&] {
      index = level.segment.payload->Open(context_);
      width = ChooseWidth(level, *index);
      scans = PrefersScan(level, *index, width);
    };
    if (!TryPayload(level.segment, open)) {
      const bool is_global = shard_.shard->coverage->column().is_global;
      context_.Warn(
          fmt::format("the {} index's file {} is damaged or missing, so its rows were scanned; {}",
                      is_global ? "global" : "side", level.segment.file->name,
                      is_global ? "build that index again, or add a side index"
                                : "add the index again, replacing it"));
    }
    if (scans) {
      Scan(meter, level.parts, number, query_.queries, found);
      return true;
    }
    const IndexFacts facts = index->facts();
    const auto excluded = level.live_rows == level.stored_rows
                              ? nullptr
                              : shard_.selection->HiddenOrdinals(context_, level.segment.sources,
                                                                 level.segment.payload);
    IndexSearch search = Prepare(level, facts, width);
    search.excluded = excluded.get();
    reranks_all_ |= ProbesEveryList(facts, width);
    doubts_codes_ |= DoubtsCodes(facts);
    SearchOutcome outcome;
    const auto run = [&] { outcome = index->Search(context_, query_.queries, search, found); };
    if (!TryPayload(level.segment, run)) return false;
    context_.Advance((query_.queries.rows - outcome.declined.size()) * level.stored_rows);
    meter.Describe(layout(), number, IndexTypeName(facts.type), level.live_rows);
    meter.Finish(outcome.work);
    std::ranges::sort(outcome.declined);
    if (!given_width_) ScoreStrays(level, facts.type, search, outcome.declined, found);
    ScanFor(outcome.declined, level.parts, number, found);
    return true;
  }

  // Scores all of the level's strays for each query that has met one: see ann/core/stray_rows.h. A
  // walk may well meet none, so in a graph every query scores them, unless it was declined.
  void ScoreStrays(const Level& level, IndexType type, const IndexSearch& search,
                   std::span<const uint32_t> declined, Shortlists& found) const {
    std::vector<uint32_t> strays;
    for (const uint32_t ordinal : level.segment.calibration.stray_rows) {
      if (ordinal < level.stored_rows && !(search.excluded && search.excluded->Test(ordinal)))
        strays.push_back(search.first_row + ordinal);
    }
    if (strays.empty()) return;
    const auto is_stray = [&](const Shortlists::Entry& entry) {
      return std::ranges::binary_search(strays, entry.candidate.row());
    };
    std::vector<uint32_t> numbers;
    for (uint32_t q = 0; q < query_.queries.rows; ++q) {
      if (std::ranges::binary_search(declined, q)) continue;
      if (type == IndexType::kDiskAnn || std::ranges::any_of(found.Sorted(q), is_stray))
        numbers.push_back(q);
    }
    if (numbers.empty()) return;
    StepMeter meter(query_.explanation, "search");
    const std::vector<float> values = GatherQueries(query_.queries, numbers);
    Shortlists scored = OwnLists(numbers.size(), query_.excluded.Select(numbers), capacity_);
    ScanRows(context_, plan_, strays, {values.data(), numbers.size(), query_.queries.dim}, scored);
    // A stray keeps an estimate that flatters it, so that the rerank can tell that it has crowded
    // out other rows.
    for (size_t i = 0; i < numbers.size(); ++i) found.OfferAgain(numbers[i], scored.Take(i));
    meter.Describe(layout(), level.segment.sources.meta.level, "strays", strays.size());
    meter.Finish({.rows_scanned = numbers.size() * strays.size()});
  }

  // Scans `parts` for only the queries with these numbers.
  void ScanFor(std::span<const uint32_t> numbers, PartRange parts, std::optional<int32_t> level,
               Shortlists& out) const {
    if (numbers.empty()) return;
    StepMeter meter(query_.explanation, "search");
    const std::vector<float> values = GatherQueries(query_.queries, numbers);
    Shortlists scanned = OwnLists(numbers.size(), query_.excluded.Select(numbers), capacity_);
    Scan(meter, parts, level, {values.data(), numbers.size(), query_.queries.dim}, scanned);
    MoveCandidates(scanned, numbers, out);
  }

  // Moves the shard's candidates to the shared lists. If a query has more contenders than those can
  // take, exact distances must choose among them first.
  void Merge(Shortlists& found) const {
    // The last few contenders are at the margin's far edge, and are very unlikely to be hits. At
    // most about half of those beyond k may be dropped, so that a large k keeps its margin.
    const size_t spare = shared_.capacity() - query_.k;
    const size_t most = shared_.capacity() + std::min(query_.k / 4, spare + 1);
    std::vector<uint8_t> is_crowded(query_.queries.rows);
    context_.ParallelRanges(is_crowded.size(), kQueriesPerMergeTask, [&](size_t begin, size_t end) {
      for (size_t q = begin; q < end; ++q) {
        is_crowded[q] = reranks_all_ || found.CountContenders(q) > most ? 1 : 0;
        if (is_crowded[q] == 0) {
          for (const Candidate candidate : found.Take(q)) shared_.Offer(q, candidate);
        }
      }
    });
    std::vector<uint32_t> crowded;
    for (uint32_t q = 0; q < is_crowded.size(); ++q) {
      if (is_crowded[q] != 0) crowded.push_back(q);
    }
    if (!crowded.empty()) SettleDoubts(RerankCrowded(crowded, found));
  }

  bool IsInDoubt(std::span<const Candidate> estimated, std::span<const Candidate> exact) const {
    return shared_.groups() == nullptr &&
           (MarginWasTooNarrow(estimated, exact, query_.k, capacity_) ||
            (doubts_codes_ && CodesMisled(estimated, exact, query_.k)));
  }

  // A deeper rerank settles most doubts. In a large shard it costs far less than a scan.
  void SettleDoubts(std::span<const uint32_t> numbers) const {
    const size_t cost = kScannedRowsPerRerankedRow * kGrowthIfInDoubt * capacity_;
    if (attempt_ == Attempt::kSecond || cost > indexed_live_rows_) {
      for (const Level& level : levels_)
        ScanFor(numbers, level.parts, level.segment.sources.meta.level, shared_);
      return;
    }
    const size_t at_once =
        CeilDiv(kMaxCandidatesInDoubt, Shortlists::kMaxGrowth * kGrowthIfInDoubt * capacity_);
    for (size_t first = 0; first < numbers.size(); first += at_once)
      SearchAgain(numbers.subspan(first, std::min(at_once, numbers.size() - first)));
  }

  void SearchAgain(std::span<const uint32_t> numbers) const {
    const std::vector<float> values = GatherQueries(query_.queries, numbers);
    const BucketQuery doubted{.queries = {values.data(), numbers.size(), query_.queries.dim},
                              .k = query_.k,
                              .request = request_,
                              .explanation = query_.explanation,
                              .excluded = query_.excluded.Select(numbers)};
    Shortlists exact(numbers.size(), shared_.capacity());
    BucketSearcher(context_, plan_, shard_, doubted, exact, Attempt::kSecond).SearchLevels();
    MoveCandidates(exact, numbers, shared_);
  }

  // Moves the candidates of these queries to the shared lists, with exact distances. Returns the
  // queries whose candidates it dropped instead, since they are in doubt.
  std::vector<uint32_t> RerankCrowded(std::span<const uint32_t> numbers, Shortlists& found) const {
    std::vector<uint8_t> is_in_doubt(numbers.size());
    StepMeter meter(query_.explanation, "rerank");
    const size_t dim = query_.queries.dim;
    std::atomic<uint64_t> reranked = 0;
    const size_t grain = Reranker::QueriesPerTask(dim, 2 * found.capacity());
    context_.ParallelRanges(numbers.size(), grain, [&](size_t begin, size_t end) {
      const auto own = numbers.subspan(begin, end - begin);
      std::vector<std::vector<Candidate>> candidates;
      for (const uint32_t q : own) {
        std::vector<Candidate>& taken = candidates.emplace_back(found.Take(q));
        // SettleDoubts allowed for the capacity, but not for the rows that the margin adds.
        if (attempt_ == Attempt::kSecond) taken.resize(std::min(taken.size(), found.capacity()));
      }
      const std::vector<std::vector<Candidate>> estimated = candidates;
      const std::vector<float> values = GatherQueries(query_.queries, own);
      reranked += Reranker(context_, plan_).Rescore({values.data(), own.size(), dim}, candidates);
      for (size_t i = 0; i < own.size(); ++i) {
        is_in_doubt[begin + i] = IsInDoubt(estimated[i], candidates[i]) ? 1 : 0;
        if (!query_.is_reranked.empty()) query_.is_reranked[own[i]] = 1;
        if (is_in_doubt[begin + i] != 0) continue;
        if (shared_.groups() == nullptr)
          candidates[i].resize(std::min(candidates[i].size(), shared_.capacity()));
        for (const Candidate candidate : candidates[i]) shared_.Offer(own[i], candidate);
      }
    });
    meter.Finish({.rows_scanned = reranked});
    std::vector<uint32_t> in_doubt;
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (is_in_doubt[i] != 0) in_doubt.push_back(numbers[i]);
    }
    return in_doubt;
  }

  void ScanAll(PartRange parts) const {
    if (plan_.LiveRows(parts) == 0) return;
    // The shared lists have no screen, since each shard has its own.
    if (IsScreened())
      return ScanFor(Evaluator::FirstRows(query_.queries.rows), parts, std::nullopt, shared_);
    StepMeter meter(query_.explanation, "search");
    Scan(meter, parts, std::nullopt, query_.queries, shared_);
  }

  void Scan(StepMeter& meter, PartRange parts, std::optional<int32_t> level, Matrix queries,
            Shortlists& out) const {
    ScanParts(context_, plan_, parts, queries, out);
    const size_t live = plan_.LiveRows(parts);
    meter.Describe(layout(), level, "exact", live);
    meter.Finish({.rows_scanned = queries.rows * live});
  }

  Context& context_;
  const SearchPlan& plan_;
  const ShardPlan& shard_;
  const BucketQuery& query_;
  const SearchRequest& request_;
  Shortlists& shared_;
  Attempt attempt_;
  size_t capacity_;  // Of the shard's own lists.
  double recall_;
  std::optional<int64_t> given_width_;
  std::vector<Level> levels_;  // The indexed levels that have live rows.
  size_t indexed_live_rows_ = 0;
  bool reranks_all_;
  bool doubts_codes_ = false;  // For any level.
};

}  // namespace

void SearchBucket(Context& context, const SearchPlan& plan, const ShardPlan& shard,
                  const BucketQuery& query, Shortlists& shortlists) {
  BucketSearcher(context, plan, shard, query, shortlists).Run();
}

void PrefetchBucket(Context& context, const SearchPlan& plan, const ShardPlan& shard,
                    const BucketQuery& query, Shortlists& shortlists) {
  BucketSearcher(context, plan, shard, query, shortlists).Prefetch();
}

}  // namespace lakevec
