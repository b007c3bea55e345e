// The decisions of a search in one bucket, as pure functions of counts. bucket_search.h acts on
// them.
//
// An index ranks all the rows of its files, but a search wants the k nearest *live* ones. The rest
// are hidden, by deletion or by the filter. The index *rejects* those as it meets them, and any
// number may lie in front of the hits. So it must be probed widely enough to find its n nearest
// rows for some n >= k, the query's `rank_needed`. The first round assumes that hidden rows, and
// hits, are spread evenly. A query whose results show otherwise discards them, and searches every
// level again with the rank that it needs.
//
// No decision looks at the batch or at another bucket, so a query's answer depends on neither.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>

namespace lakevec {

struct RowCounts {
  size_t live = 0;
  size_t stored = 0;
};

struct SearchGoal {
  size_t k = 0;
  double recall = 0;
  std::optional<size_t> nprobe;  // Set if the caller chose it, in which case `recall` is unused.
  RowCounts rows;                // Over all of the bucket's indexed levels.
};

// Two values of `rank_needed` have their own meaning.
inline constexpr size_t kFirstRound = 0;
inline constexpr size_t kExactRound = std::numeric_limits<size_t>::max();

// How one round keeps track of the rejected rows that lie in front of the hits.
struct RoundPlan {
  size_t rank_needed = kFirstRound;
  size_t rejected_kept = 0;       // The nearest rejected rows to keep, in order to count them.
  size_t rejected_tolerated = 0;  // More than this ahead of the k-th hit need another round.
  // Where many rejected rows are expected, only one in this many is scored, to estimate the rest.
  size_t sample_one_in = 1;

  bool operator==(const RoundPlan&) const = default;
};

RoundPlan PlanRound(const SearchGoal& goal, size_t rank_needed);

// What one round found for one query. If it sampled the rejected rows, these count the sample.
struct RoundFindings {
  size_t live_found = 0;
  size_t rejected_found = 0;
  // These two need at least k live rows to have been found.
  size_t rejected_ahead = 0;        // The rejected rows that are nearer than the k-th hit.
  bool hits_are_clustered = false;  // See HoldsTooManyHits.
};

// The rank that the query needs next, or nothing if its result stands. Ranks are powers of two, so
// that many queries share a round.
std::optional<size_t> NextRankNeeded(const SearchGoal& goal, const RoundPlan& round,
                                     const RoundFindings& found);

// Whether a level supplied far more of the k hits than the first round's nprobe allowed for.
bool HoldsTooManyHits(const SearchGoal& goal, RowCounts level, size_t hits);

// What to ask of a level's calibration: an nprobe that finds `recall` of its `k` nearest rows.
struct LevelTarget {
  size_t k = 0;
  double recall = 0;
};

// A graph walk goes on past rejected rows by itself, so it needs no allowance for them.
LevelTarget ChooseLevelTarget(const SearchGoal& goal, RowCounts level, size_t rank_needed,
                              bool is_graph);

// The caller's own nprobe, which grows only if a round could not find k live rows.
size_t ScaleGivenNprobe(const SearchGoal& goal, size_t rank_needed, size_t max_nprobe);

// Whether scoring a level's live rows exactly is cheaper than a round with its index. Costs are in
// units of the time to score one stored vector. The round would keep `rerank_count` candidates.
bool IsScanCheaper(const RoundPlan& round, size_t rerank_count, size_t live_rows,
                   double index_cost);

// The candidates that a level needs in the shortlist: k, and its `calibrated` spare places, or
// fewer of those if it holds only a small `share_of_bucket` and so supplies few hits.
size_t ShortlistForLevel(size_t k, size_t calibrated, double share_of_bucket);

}  // namespace lakevec
