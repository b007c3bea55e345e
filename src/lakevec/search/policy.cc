#include "lakevec/search/policy.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "lakevec/ann/core/index.h"
#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

// Calibration gives the average recall over the n nearest rows, but the hits behind rejected rows
// are the last of those n. The last are missed about as often as the average of the 3n nearest.
constexpr size_t kRankMargin = 3;
// From this many rejected rows in front of the hits, a sample tells their number well enough.
constexpr size_t kEnoughToSample = 8;
// A level that holds less than one of a query's hits on average may miss this many times more. The
// hits that it does hold are nearer than its nearest rows usually are, and so are easier to find.
constexpr double kMaxLenience = 2.5;
// Keeping one more candidate takes about as long as scoring this many stored vectors.
constexpr double kCandidateCost = 4;
// A query that needs a second round often needs a wider third, which a scan never does.
constexpr double kRetryRisk = 2;
// A level with less than this share of its bucket gets proportionally fewer spare places.
constexpr double kWeightyShare = 0.1;

}  // namespace

RoundPlan PlanRound(const SearchGoal& goal, size_t rank_needed) {
  RoundPlan round{rank_needed};
  const auto [live, stored] = goal.rows;
  if (goal.nprobe || live == stored || rank_needed == kExactRound) return round;
  if (rank_needed == kFirstRound) {
    // If rejected rows are spread evenly, the number in front of the k-th hit is negative binomial.
    // The round tolerates its mean and two standard deviations, with the error of sampling.
    const double stored_per_live = static_cast<double>(stored) / static_cast<double>(live);
    const double mean = static_cast<double>(goal.k) * (stored_per_live - 1);
    if (mean >= kEnoughToSample) round.sample_one_in = IndexSearch::kSampleOneIn;
    const double variance = mean * (stored_per_live + static_cast<double>(round.sample_one_in - 1));
    round.rejected_tolerated = static_cast<size_t>(mean + 2 * std::sqrt(variance)) + goal.k / 8;
  } else {
    round.rejected_tolerated = rank_needed / 2;
    if (rank_needed >= 2 * kRankMargin * kEnoughToSample) {
      round.sample_one_in = IndexSearch::kSampleOneIn;
    }
  }
  round.rejected_kept =
      CeilDiv(std::min(stored - live, 2 * round.rejected_tolerated + 128), round.sample_one_in);
  return round;
}

std::optional<size_t> NextRankNeeded(const SearchGoal& goal, const RoundPlan& round,
                                     const RoundFindings& found) {
  if (found.live_found < goal.k) {
    const size_t seen = goal.k + round.sample_one_in * found.rejected_found;
    return std::bit_ceil(4 * std::max(round.rank_needed, seen));
  }
  if (goal.nprobe) return std::nullopt;
  const size_t ahead = round.sample_one_in * found.rejected_ahead;
  if (ahead > round.rejected_tolerated) {
    // If every rejected row that was kept is ahead, their true number is unknown, and higher.
    const size_t doubt = found.rejected_ahead == round.rejected_kept ? 2 : 1;
    return std::bit_ceil(kRankMargin * (goal.k + ahead) * doubt);
  }
  // A later round probes every level widely enough for all k hits, so clustering cannot hurt it.
  if (found.hits_are_clustered && round.rank_needed == kFirstRound) {
    return std::bit_ceil(goal.k + ahead);
  }
  return std::nullopt;
}

bool HoldsTooManyHits(const SearchGoal& goal, RowCounts level, size_t hits) {
  const size_t assumed = CeilDiv(goal.k * level.stored, goal.rows.live);
  return level.stored >= kMinRowsForModel && hits > 2 * assumed + 1;
}

LevelTarget ChooseLevelTarget(const SearchGoal& goal, RowCounts level, size_t rank_needed,
                              bool is_graph) {
  if (rank_needed != kFirstRound) return {rank_needed, goal.recall};
  const size_t rows = is_graph ? level.live : level.stored;
  const size_t rank = CeilDiv(goal.k * rows, goal.rows.live);
  const double hits = static_cast<double>(goal.k * rows) / static_cast<double>(goal.rows.live);
  if (hits >= 1) return {rank, goal.recall};
  const double missed = (1 - goal.recall) * std::min(1 / std::sqrt(hits), kMaxLenience);
  return {rank, std::max(1 - missed, goal.recall / 2)};
}

size_t ScaleGivenNprobe(const SearchGoal& goal, size_t rank_needed, size_t max_nprobe) {
  const size_t nprobe = std::min(goal.nprobe.value(), max_nprobe);
  return std::min(nprobe * std::max<size_t>(1, rank_needed / goal.k), max_nprobe);
}

bool IsScanCheaper(const RoundPlan& round, size_t rerank_count, size_t live_rows,
                   double index_cost) {
  if (round.rank_needed != kFirstRound) {
    const auto candidates = static_cast<double>(rerank_count + round.rejected_kept);
    index_cost = kRetryRisk * (index_cost + kCandidateCost * candidates);
  }
  return static_cast<double>(live_rows) < index_cost;
}

size_t ShortlistForLevel(size_t k, size_t calibrated, double share_of_bucket) {
  const auto spare = static_cast<double>(calibrated - k);
  return k + static_cast<size_t>(std::ceil(spare * std::min(1.0, share_of_bucket / kWeightyShare)));
}

}  // namespace lakevec
