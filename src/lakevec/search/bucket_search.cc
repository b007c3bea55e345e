#include "lakevec/search/bucket_search.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "lakevec/base/parallel_io.h"
#include "lakevec/search/part_scan.h"
#include "lakevec/search/policy.h"
#include "lakevec/search/reranker.h"

namespace lakevec {
namespace {

constexpr size_t kMaxCandidatesAtOnce = 4 << 20;

std::vector<uint32_t> QueryNumbers(size_t count) {
  std::vector<uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// The queries with these ascending numbers. Unless they are consecutive, `scratch` holds the
// result.
Matrix GatherQueries(Matrix all, std::span<const uint32_t> numbers, std::vector<float>& scratch) {
  if (numbers.back() - numbers.front() + 1 == numbers.size()) {
    return all.Slice(numbers.front(), numbers.back() + 1);
  }
  for (const uint32_t i : numbers) scratch.insert(scratch.end(), all.row(i), all.row(i + 1));
  return {scratch.data(), numbers.size(), all.dim};
}

class BucketSearcher {
 public:
  BucketSearcher(Context& context, const SearchPlan& plan, const ShardPlan& shard,
                 const BucketQuery& query, Shortlists& shortlists)
      : context_(context),
        plan_(plan),
        shard_(shard),
        query_(query),
        shortlists_(shortlists),
        goal_{query.k, query.request.recall.value_or(kDefaultRecall),
              query.request.nprobe ? query.request.nprobe : query.request.l_search} {
    for (const auto& [segment, parts] : shard.indexed) {
      const RowCounts rows{plan.LiveRows(parts), plan.StoredRows(parts)};
      if (rows.live == 0) continue;
      levels_.push_back({*segment, parts, rows});
      goal_.rows.live += rows.live;
      goal_.rows.stored += rows.stored;
    }
  }

  void Run() {
    if (FitsTheShortlist()) return ScanAll(shard_.parts);
    if (goal_.rows.live == goal_.rows.stored && (levels_.size() <= 1 || goal_.nprobe)) {
      // Nothing that the first round finds could call for another.
      const Round round = Prepare(kFirstRound);
      for (const Level& level : levels_) {
        SearchLevel(level, round, query_.queries, shortlists_, nullptr);
      }
    } else {
      SearchInRounds();
    }
    ScanAll(shard_.unindexed);
  }

  void Prefetch() const {
    if (FitsTheShortlist()) return PrefetchParts(context_, plan_, shard_.parts);
    const Round round = Prepare(kFirstRound);
    ParallelIo(true, levels_.size(), [&](size_t i) {
      const Level& level = levels_[i];
      const auto index = level.segment.payload->Open(context_);
      if (PrefersScan(level, *index, round)) return PrefetchParts(context_, plan_, level.parts);
      index->Preload(context_, query_.queries, ChooseNprobe(level, *index, kFirstRound),
                     round.rerank_count);
    });
  }

 private:
  struct Level {
    const Segment& segment;
    PartRange parts;
    RowCounts rows;
  };

  struct Round : RoundPlan {
    size_t rerank_count;  // The live rows that it keeps for each query.
  };

  // A shortlist is cut to the live rows of all shards, so its length could otherwise make this
  // shard's search depend on which other shards a worker has.
  bool FitsTheShortlist() const { return plan_.LiveRows(shard_.parts) <= shortlists_.capacity(); }

  Round Prepare(size_t rank_needed) const {
    Round round{PlanRound(goal_, rank_needed), shortlists_.capacity()};
    if (rank_needed == kFirstRound || round.rejected_kept == 0 || query_.request.refine)
      return round;
    // Farther from the query, rows lie closer together, so coarse codes misplace them by more
    // ranks.
    for (const Level& level : levels_) {
      const size_t spare = level.segment.ChooseRerankCount(rank_needed, goal_.recall) - rank_needed;
      round.rerank_count = std::max(round.rerank_count, std::min(goal_.k + spare, goal_.rows.live));
    }
    return round;
  }

  void SearchInRounds() {
    std::map<size_t, std::vector<uint32_t>> pending;  // Query numbers, by the rank that they need.
    pending[kFirstRound] = QueryNumbers(query_.queries.rows);
    const size_t affordable = std::min(
        kMaxCandidatesAtOnce, context_.memory().ShareFor(share::kCandidates) / sizeof(Candidate));
    while (!pending.empty()) {
      auto waiting = pending.extract(pending.begin());
      const Round round = Prepare(waiting.key());
      if (waiting.key() != kFirstRound && waiting.key() != kExactRound && ScansEveryLevel(round)) {
        std::ranges::copy(waiting.mapped(), std::back_inserter(pending[kExactRound]));
        continue;
      }
      std::ranges::sort(waiting.mapped());
      const size_t at_once = CeilDiv(affordable + 1, round.rerank_count + round.rejected_kept);
      for (std::span<const uint32_t> rest = waiting.mapped(); !rest.empty();) {
        const std::span some = rest.first(std::min(at_once, rest.size()));
        const std::vector<std::optional<size_t>> next_ranks = RunRound(round, some);
        for (size_t i = 0; i < some.size(); ++i) {
          if (const std::optional<size_t> rank = next_ranks[i]) pending[*rank].push_back(some[i]);
        }
        rest = rest.subspan(some.size());
      }
    }
  }

  // Returns, for each query, the rank that it needs next, or nothing if its rows have been offered.
  std::vector<std::optional<size_t>> RunRound(const Round& round,
                                              std::span<const uint32_t> numbers) {
    std::vector<float> scratch;
    const Matrix queries = GatherQueries(query_.queries, numbers, scratch);
    Shortlists found(queries.rows, round.rerank_count);
    Shortlists rejected(queries.rows, round.rejected_kept);
    bool exhaustive = true;
    for (const Level& level : levels_) {
      exhaustive &=
          SearchLevel(level, round, queries, found, round.rejected_kept > 0 ? &rejected : nullptr);
    }
    std::vector<std::optional<size_t>> next_ranks(queries.rows);
    const size_t grain = Reranker::QueriesPerTask(queries.dim, round.rerank_count);
    context_.ParallelRanges(queries.rows, grain, [&](size_t begin, size_t end) {
      Reranker reranker(context_, plan_);
      for (size_t q = begin; q < end; ++q) {
        const std::span<Candidate> live = found.Close(q);
        if (!exhaustive) {
          next_ranks[q] = NextRankNeeded(goal_, round, Summarize(live, rejected.Close(q)));
        }
        if (next_ranks[q]) continue;
        // The shared shortlist cannot take them all, so exact distances must choose among them.
        if (live.size() > shortlists_.capacity()) {
          const std::array one = {live};
          reranker.Rescore(queries.Slice(q, q + 1), one);
        }
        for (const Candidate candidate : live) shortlists_.Offer(numbers[q], candidate);
      }
    });
    return next_ranks;
  }

  // This reorders `live`.
  RoundFindings Summarize(std::span<Candidate> live, std::span<const Candidate> rejected) const {
    const size_t k = goal_.k;
    RoundFindings findings{live.size(), rejected.size()};
    if (live.size() < k) return findings;
    std::ranges::nth_element(live, live.begin() + static_cast<ptrdiff_t>(k) - 1, std::less());
    findings.rejected_ahead =
        std::ranges::count_if(rejected, [&](Candidate row) { return row < live[k - 1]; });
    findings.hits_are_clustered = std::ranges::any_of(levels_, [&](const Level& level) {
      const uint32_t first = plan_.first_rows[level.parts.begin];
      const size_t hits = std::ranges::count_if(
          live.first(k), [&](Candidate hit) { return hit.row() - first < level.rows.stored; });
      return HoldsTooManyHits(goal_, level.rows, hits);
    });
    return findings;
  }

  size_t ChooseNprobe(const Level& level, const Index& index, size_t rank_needed) const {
    if (goal_.nprobe) return ScaleGivenNprobe(goal_, rank_needed, index.max_nprobe());
    const bool is_graph = index.facts().type == IndexType::kDiskAnn;
    const LevelTarget target = ChooseLevelTarget(goal_, level.rows, rank_needed, is_graph);
    return level.segment.calibration.ChooseNprobe(target.k, target.recall, index);
  }

  // Whether scoring the level's live rows exactly serves better than its index.
  bool PrefersScan(const Level& level, const Index& index, const Round& round) const {
    if (round.rank_needed == kExactRound) return true;
    const size_t nprobe = ChooseNprobe(level, index, round.rank_needed);
    const IndexFacts facts = index.facts();
    const bool too_coarse = nprobe > index.max_nprobe() ||
                            (facts.rows < kMinRowsForModel && HasCoarseCodes(facts.type));
    const double live_share =
        static_cast<double>(level.rows.live) / static_cast<double>(level.rows.stored);
    return too_coarse || IsScanCheaper(round, round.rerank_count, level.rows.live,
                                       index.Cost(nprobe, live_share));
  }

  bool ScansEveryLevel(const Round& round) const {
    return std::ranges::all_of(levels_, [&](const Level& level) {
      return PrefersScan(level, *level.segment.payload->Open(context_), round);
    });
  }

  // Returns true if it looked at every live row of the level.
  bool SearchLevel(const Level& level, const Round& round, Matrix queries, Shortlists& out,
                   Shortlists* rejected) const {
    const Segment& segment = level.segment;
    const int32_t number = segment.sources.meta.level;
    StepMeter meter(query_.explanation, "search");
    const auto index = segment.payload->Open(context_);
    if (PrefersScan(level, *index, round)) {
      if (round.rerank_count == shortlists_.capacity()) {
        Scan(meter, level.parts, number, queries, out);
      } else {
        ScanFor(QueryNumbers(queries.rows), meter, level.parts, number, queries, out);
      }
      return true;
    }
    const size_t nprobe = ChooseNprobe(level, *index, round.rank_needed);
    const auto excluded = level.rows.live == level.rows.stored
                              ? nullptr
                              : shard_.selection->HiddenOrdinals(context_, segment);
    SearchOutcome outcome =
        index->Search(context_, queries,
                      {.nprobe = nprobe,
                       .excluded = excluded.get(),
                       .rejected = rejected,
                       .first_row = plan_.first_rows[level.parts.begin],
                       .bias = query_.request.refine == 0 ? 0 : segment.calibration.bias,
                       .sampled = round.sample_one_in > 1},
                      out);
    context_.Advance((queries.rows - outcome.declined.size()) * level.rows.stored);
    meter.Describe(shard_.shard->layout(), number, IndexTypeName(index->facts().type),
                   level.rows.live, nprobe);
    meter.Finish(outcome.work);
    if (!outcome.declined.empty()) {
      StepMeter scanning(query_.explanation, "search");
      std::ranges::sort(outcome.declined);
      ScanFor(outcome.declined, scanning, level.parts, number, queries, out);
    }
    return nprobe == index->max_nprobe();
  }

  void ScanAll(PartRange parts) const {
    if (plan_.LiveRows(parts) == 0) return;
    StepMeter meter(query_.explanation, "search");
    Scan(meter, parts, std::nullopt, query_.queries, shortlists_);
  }

  // Scans for only some of the queries. Exact distances need no spare places in a shortlist.
  void ScanFor(std::span<const uint32_t> numbers, StepMeter& meter, PartRange parts, int32_t level,
               Matrix queries, Shortlists& out) const {
    std::vector<float> scratch;
    Shortlists found(numbers.size(), shortlists_.capacity());
    Scan(meter, parts, level, GatherQueries(queries, numbers, scratch), found);
    for (size_t i = 0; i < numbers.size(); ++i) {
      for (const Candidate candidate : found.Close(i)) out.Offer(numbers[i], candidate);
    }
  }

  void Scan(StepMeter& meter, PartRange parts, std::optional<int32_t> level, Matrix queries,
            Shortlists& out) const {
    ScanParts(context_, plan_, parts, queries, out);
    const size_t live = plan_.LiveRows(parts);
    meter.Describe(shard_.shard->layout(), level, "exact", live, 0);
    meter.Finish({.rows_scanned = queries.rows * live});
  }

  Context& context_;
  const SearchPlan& plan_;
  const ShardPlan& shard_;
  const BucketQuery& query_;
  Shortlists& shortlists_;
  SearchGoal goal_;
  std::vector<Level> levels_;  // The indexed levels that have live rows.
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
