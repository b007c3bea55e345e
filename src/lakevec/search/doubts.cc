#include "lakevec/search/doubts.h"

#include <algorithm>
#include <cmath>

#include "lakevec/ann/core/stopping_rule.h"

namespace lakevec {
namespace {

// From this length of a list, in capacities, its k-th distance may use up this share of its margin.
// The longer the list, the more rows lie just beyond it.
constexpr size_t kDoubtfulCrowding = 2;
constexpr float kMostOfMargin = 0.55F;
constexpr size_t kExtremeCrowding = 12;
constexpr float kMostOfMarginIfExtreme = 0.3F;

// A hit is misjudged if its estimate was off by this share of the margin.
constexpr float kMisjudgedShareOfMargin = 0.8F;

}  // namespace

bool MarginWasTooNarrow(std::span<const Candidate> estimated, std::span<const Candidate> exact,
                        size_t k, size_t capacity) {
  if (estimated.size() < kDoubtfulCrowding * capacity) return false;
  const float kth = estimated[k - 1].distance();
  const float most =
      estimated.size() < kExtremeCrowding * capacity ? kMostOfMargin : kMostOfMarginIfExtreme;
  return exact[k - 1].distance() - kth > most * (estimated.back().distance() - kth);
}

bool CodesMisled(std::span<const Candidate> estimated, std::span<const Candidate> exact, size_t k) {
  if (estimated.size() <= k) return false;
  const float margin = estimated.back().distance() - estimated[k - 1].distance();
  const auto hits = exact.first(std::min(exact.size(), kMinHitsJudged));
  const size_t misjudged = std::ranges::count_if(hits, [&](Candidate hit) {
    const Candidate estimate = *std::ranges::find(estimated, hit.row(), &Candidate::row);
    return std::abs(hit.distance() - estimate.distance()) > kMisjudgedShareOfMargin * margin;
  });
  return 3 * misjudged >= hits.size();
}

}  // namespace lakevec
