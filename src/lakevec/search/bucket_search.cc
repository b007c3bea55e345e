// The k nearest live rows of a bucket are not the k nearest stored rows of each payload: a small
// level supplies fewer of them, and deleted or filtered rows may lie in front. A search therefore
// has a *reach*: the number of a level's nearest rows that it is wide enough to find. The first
// attempt assumes that levels and hidden rows are spread evenly. A query whose hits show otherwise
// is searched again, with the reach that it needs.
//
// No choice looks at the batch or at another bucket, so a query's answer depends on neither.
#include "lakevec/search/bucket_search.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "lakevec/base/parallel_io.h"
#include "lakevec/search/part_scan.h"
#include "lakevec/search/reranker.h"

namespace lakevec {
namespace {

// The last of the n nearest rows are missed about as often as the average of the 3n nearest.
constexpr size_t kReachMargin = 3;

// Keeping one more candidate takes about as long as scoring this many stored vectors.
constexpr double kCandidateCost = 4;

// A query that needed a second attempt often needs a third, and wider, which a scan never does.
constexpr double kRetryRisk = 2;

// A level that holds less than one of a query's hits on average may miss this much more. The hits
// that it does hold are nearer than its nearest rows usually are, and so are easier to find.
constexpr double kMaxLenience = 2.5;

// The reach of the last attempt, which all queries that come to a scan share.
constexpr size_t kScanAll = std::numeric_limits<size_t>::max();

// From this many hidden rows in front on, a sample tells their number well enough.
constexpr size_t kEnoughToThin = 8;
constexpr size_t kMaxAttemptCandidates = 4 << 20;

std::vector<uint32_t> Numbers(size_t count) {
  std::vector<uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// `scratch` holds them, unless they are consecutive. `numbers` ascend.
Matrix Choose(Matrix all, std::span<const uint32_t> numbers, std::vector<float>& scratch) {
  if (numbers.back() - numbers.front() + 1 == numbers.size()) {
    return all.Slice(numbers.front(), numbers.back() + 1);
  }
  for (const uint32_t i : numbers) scratch.insert(scratch.end(), all.row(i), all.row(i + 1));
  return {scratch.data(), numbers.size(), all.dim};
}

class BucketSearcher {
 public:
  BucketSearcher(Context& context, const SearchPlan& plan, const BucketSplit& split,
                 const BucketQuery& query, Shortlists& shortlists)
      : context_(context),
        plan_(plan),
        split_(split),
        definition_(*split.bucket->definition()),
        query_(query),
        request_(query.request),
        given_width_(request_.nprobe ? request_.nprobe : request_.l_search),
        recall_(request_.recall.value_or(kDefaultRecall)),
        shortlists_(shortlists) {
    for (const IndexedParts& indexed : split.indexed) {
      const size_t live = plan.LiveRows(indexed.parts);
      if (live == 0) continue;
      levels_.push_back({&indexed, live, plan.StoredRows(indexed.parts)});
      live_ += live;
      stored_ += levels_.back().stored;
    }
  }

  void Run() {
    // A shortlist is never longer than the rows of all splits. This way that cannot matter here.
    if (plan_.LiveRows(split_.parts) <= shortlists_.capacity()) return ScanAll(split_.parts);
    if (live_ == stored_ && (levels_.size() <= 1 || given_width_)) {
      Attempt attempt = Prepare(0);
      for (const Level& level : levels_) {
        SearchLevel(level, attempt, query_.queries, shortlists_, nullptr);
      }
    } else {
      SearchUntilSettled();
    }
    ScanAll(split_.unindexed);
  }

  void Prefetch() const {
    if (plan_.LiveRows(split_.parts) <= shortlists_.capacity()) {
      return PrefetchParts(context_, definition_, plan_, split_.parts);
    }
    const Attempt attempt = Prepare(0);
    ParallelIo(true, levels_.size(), [&](size_t i) {
      const Level& level = levels_[i];
      const auto index = level.indexed->segment->payload->Open(context_);
      if (PrefersScan(level, *index, attempt)) {
        return PrefetchParts(context_, definition_, plan_, level.indexed->parts);
      }
      index->Preload(context_, query_.queries, ChooseNprobe(level, *index, 0), attempt.depth);
    });
  }

 private:
  struct Level {
    const IndexedParts* indexed;
    size_t live;
    size_t stored;
  };

  struct Attempt {
    size_t reach;         // Zero for the first.
    size_t depth;         // The live rows to keep.
    size_t hidden_depth;  // The hidden rows to keep, in order to count them.
    size_t tolerated;     // The hidden rows that may lie in front of the k-th hit.
    size_t thinning = 1;  // The hidden rows that each one kept stands for.
    bool exhaustive = true;
  };

  Attempt Prepare(size_t reach) const {
    const size_t k = query_.k;
    Attempt attempt{.reach = reach, .depth = shortlists_.capacity()};
    if (given_width_ || live_ == stored_ || reach == kScanAll) return attempt;
    if (reach == 0) {
      const double spread = static_cast<double>(stored_) / static_cast<double>(live_);
      const double expected = static_cast<double>(k) * (spread - 1);
      if (expected >= kEnoughToThin) attempt.thinning = IndexSearch::kSampleOneIn;
      const double variance = expected * (spread + static_cast<double>(attempt.thinning - 1));
      attempt.tolerated = static_cast<size_t>(expected + 2 * std::sqrt(variance)) + k / 8;
    } else {
      attempt.tolerated = reach / 2;
      if (reach >= 2 * kReachMargin * kEnoughToThin) attempt.thinning = IndexSearch::kSampleOneIn;
    }
    attempt.hidden_depth =
        CeilDiv(std::min(stored_ - live_, 2 * attempt.tolerated + 128), attempt.thinning);
    if (reach == 0 || request_.refine) return attempt;
    // Farther out, rows lie closer together, so coarse codes misplace them by more ranks.
    for (const Level& level : levels_) {
      const size_t spare = level.indexed->segment->ChooseRerankCount(reach, recall_) - reach;
      attempt.depth = std::max(attempt.depth, std::min(k + spare, live_));
    }
    return attempt;
  }

  void SearchUntilSettled() {
    std::map<size_t, std::vector<uint32_t>> pending;  // By reach.
    pending[0] = Numbers(query_.queries.rows);
    while (!pending.empty()) {
      auto node = pending.extract(pending.begin());
      if (node.key() > 0 && node.key() != kScanAll && OnlyScans(node.key())) {
        std::ranges::copy(node.mapped(), std::back_inserter(pending[kScanAll]));
        continue;
      }
      const Attempt attempt = Prepare(node.key());
      std::ranges::sort(node.mapped());
      const size_t affordable =
          std::min(kMaxAttemptCandidates,
                   context_.memory().ShareFor(share::kCandidates) / sizeof(Candidate));
      const size_t round = CeilDiv(affordable + 1, attempt.depth + attempt.hidden_depth);
      for (std::span<const uint32_t> rest = node.mapped(); !rest.empty();) {
        const std::span some = rest.first(std::min(round, rest.size()));
        const std::vector<size_t> reaches = Try(attempt, some);
        for (size_t i = 0; i < some.size(); ++i) {
          if (reaches[i] > 0) pending[reaches[i]].push_back(some[i]);
        }
        rest = rest.subspan(some.size());
      }
    }
  }

  // Returns, for each query, the reach to try next, or zero if its rows have been offered.
  std::vector<size_t> Try(Attempt attempt, std::span<const uint32_t> numbers) {
    std::vector<float> scratch;
    const Matrix queries = Choose(query_.queries, numbers, scratch);
    Shortlists found(queries.rows, attempt.depth);
    Shortlists hidden(queries.rows, attempt.hidden_depth);
    for (const Level& level : levels_) {
      SearchLevel(level, attempt, queries, found, attempt.hidden_depth > 0 ? &hidden : nullptr);
    }
    std::vector<size_t> reaches(queries.rows);
    const size_t grain = Reranker::QueriesPerTask(queries.dim, attempt.depth);
    context_.ParallelRanges(queries.rows, grain, [&](size_t begin, size_t end) {
      Reranker reranker(context_, definition_, plan_);
      for (size_t q = begin; q < end; ++q) {
        const std::span<Candidate> live = found.Close(q);
        if (!attempt.exhaustive) reaches[q] = NextReach(attempt, live, hidden.Close(q));
        if (reaches[q] > 0) continue;
        if (live.size() > shortlists_.capacity()) {
          const std::array one = {live};
          reranker.Rescore(queries.Slice(q, q + 1), one);
        }
        for (const Candidate candidate : live) shortlists_.Offer(numbers[q], candidate);
      }
    });
    return reaches;
  }

  // Powers of two, so that many queries share an attempt.
  size_t NextReach(const Attempt& attempt, std::span<Candidate> live,
                   std::span<const Candidate> hidden) const {
    const size_t k = query_.k;
    if (live.size() < k)
      return std::bit_ceil(4 * std::max(attempt.reach, k + attempt.thinning * hidden.size()));
    if (given_width_) return 0;
    std::ranges::nth_element(live, live.begin() + static_cast<ptrdiff_t>(k) - 1, std::less());
    const size_t counted =
        std::ranges::count_if(hidden, [&](Candidate row) { return row < live[k - 1]; });
    const size_t ahead = attempt.thinning * counted;
    if (ahead > attempt.tolerated) {
      return std::bit_ceil(kReachMargin * (k + ahead) * (counted == attempt.hidden_depth ? 2 : 1));
    }
    const auto overdrawn = [&](const Level& level) {
      if (attempt.reach > 0 || level.stored < kMinRowsForModel) return false;  // Wide enough.
      const uint32_t first = plan_.first_rows[level.indexed->parts.begin];
      const size_t hits = std::ranges::count_if(
          live.first(k), [&](Candidate hit) { return hit.row() - first < level.stored; });
      return hits > 2 * EvenReach(level) + 1;
    };
    return std::ranges::any_of(levels_, overdrawn) ? std::bit_ceil(k + ahead) : 0;
  }

  size_t EvenReach(const Level& level) const { return CeilDiv(query_.k * level.stored, live_); }

  size_t ChooseNprobe(const Level& level, const Index& index, size_t reach) const {
    const size_t k = query_.k;
    if (given_width_) {
      const size_t width = std::min<size_t>(*given_width_, index.max_nprobe());
      return std::min(width * std::max<size_t>(1, reach / k), index.max_nprobe());
    }
    const Calibration& calibration = level.indexed->segment->calibration;
    if (reach > 0) return calibration.ChooseNprobe(reach, recall_, index);
    // A walk goes on past hidden rows by itself.
    const size_t rows = index.facts().type == IndexType::kDiskAnn ? level.live : level.stored;
    const double hits = static_cast<double>(k * rows) / static_cast<double>(live_);
    const double missed = (1 - recall_) * std::clamp(1 / std::sqrt(hits), 1.0, kMaxLenience);
    return calibration.ChooseNprobe(CeilDiv(k * rows, live_),
                                   hits < 1 ? std::max(1 - missed, recall_ / 2) : recall_, index);
  }

  // Whether scoring the level's live rows serves better than its index.
  bool PrefersScan(const Level& level, const Index& index, const Attempt& attempt) const {
    if (attempt.reach == kScanAll) return true;
    const size_t width = ChooseNprobe(level, index, attempt.reach);
    const auto live = static_cast<double>(level.live);
    double cost = index.Cost(width, live / static_cast<double>(level.stored));
    if (attempt.reach > 0) {
      const auto candidates = static_cast<double>(attempt.depth + attempt.hidden_depth);
      cost = kRetryRisk * (cost + kCandidateCost * candidates);
    }
    const IndexFacts facts = index.facts();
    return width > index.max_nprobe() || live < cost ||
           (facts.rows < kMinRowsForModel && HasCoarseCodes(facts.type));
  }

  bool OnlyScans(size_t reach) const {
    const Attempt attempt = Prepare(reach);
    return std::ranges::all_of(levels_, [&](const Level& level) {
      return PrefersScan(level, *level.indexed->segment->payload->Open(context_), attempt);
    });
  }

  void SearchLevel(const Level& level, Attempt& attempt, Matrix queries, Shortlists& out,
                   Shortlists* hidden) const {
    const Segment& segment = *level.indexed->segment;
    const PartRange parts = level.indexed->parts;
    const int32_t number = segment.sources.meta.level;
    StepMeter meter(query_.explanation, "search");
    const auto index = segment.payload->Open(context_);
    if (PrefersScan(level, *index, attempt)) {
      if (attempt.depth == shortlists_.capacity()) return Scan(meter, parts, number, queries, out);
      return ScanFor(Numbers(queries.rows), meter, parts, number, queries, out);
    }

    const size_t width = ChooseNprobe(level, *index, attempt.reach);
    attempt.exhaustive &= width == index->max_nprobe();
    const auto excluded = level.live == level.stored ? nullptr : ExcludedRows(*level.indexed);
    SearchOutcome outcome =
        index->Search(context_, queries,
                      {.width = width,
                       .excluded = excluded.get(),
                       .rejected = hidden,
                       .first_row = plan_.first_rows[parts.begin],
                       .bias = request_.refine == 0 ? 0 : segment.calibration.bias,
                       .sampled = attempt.thinning > 1},
                      out);
    context_.Advance((queries.rows - outcome.declined.size()) * level.stored);
    meter.Describe(*split_.bucket, number, IndexTypeName(index->facts().type), level.live, width);
    meter.Finish(outcome.work);
    if (outcome.declined.empty()) return;

    StepMeter scanning(query_.explanation, "search");
    std::ranges::sort(outcome.declined);
    ScanFor(outcome.declined, scanning, parts, number, queries, out);
  }

  void ScanAll(PartRange parts) const {
    if (plan_.LiveRows(parts) == 0) return;
    StepMeter meter(query_.explanation, "search");
    Scan(meter, parts, std::nullopt, query_.queries, shortlists_);
  }

  // For some of the queries. Exact distances need no more than the usual depth.
  void ScanFor(std::span<const uint32_t> numbers, StepMeter& meter, PartRange parts, int32_t level,
               Matrix queries, Shortlists& out) const {
    std::vector<float> scratch;
    Shortlists found(numbers.size(), shortlists_.capacity());
    Scan(meter, parts, level, Choose(queries, numbers, scratch), found);
    for (size_t i = 0; i < numbers.size(); ++i) {
      for (const Candidate candidate : found.Close(i)) out.Offer(numbers[i], candidate);
    }
  }

  std::shared_ptr<const Bitmap> ExcludedRows(const IndexedParts& indexed) const {
    return indexed.excluded->Get(context_.memory(), [&] {
      auto excluded = std::make_shared<Bitmap>(plan_.StoredRows(indexed.parts));
      for (uint32_t p = indexed.parts.begin; p < indexed.parts.end; ++p) {
        const size_t first = plan_.first_rows[p] - plan_.first_rows[indexed.parts.begin];
        if (const auto& hidden = plan_.parts[p].hidden) excluded->SetAll(*hidden, first);
      }
      return excluded;
    });
  }

  void Scan(StepMeter& meter, PartRange parts, std::optional<int32_t> level, Matrix queries,
            Shortlists& out) const {
    ScanParts(context_, definition_, plan_, parts, queries, out);
    const size_t live = plan_.LiveRows(parts);
    meter.Describe(*split_.bucket, level, "exact", live, 0);
    meter.Finish({.rows_scanned = queries.rows * live});
  }

  Context& context_;
  const SearchPlan& plan_;
  const BucketSplit& split_;
  const Definition& definition_;
  const BucketQuery& query_;
  const SearchRequest& request_;
  const std::optional<int64_t> given_width_;
  const double recall_;
  Shortlists& shortlists_;
  std::vector<Level> levels_;  // Those with live rows.
  size_t live_ = 0;
  size_t stored_ = 0;
};

}  // namespace

void SearchBucket(Context& context, const SearchPlan& plan, const BucketSplit& split,
                  const BucketQuery& query, Shortlists& shortlists) {
  BucketSearcher(context, plan, split, query, shortlists).Run();
}

void PrefetchBucket(Context& context, const SearchPlan& plan, const BucketSplit& split,
                    const BucketQuery& query, Shortlists& shortlists) {
  BucketSearcher(context, plan, split, query, shortlists).Prefetch();
}

}  // namespace lakevec
