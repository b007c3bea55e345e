#include "lakevec/ann/scan/centroid_index.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>

#include "lakevec/ann/core/sort_candidates.h"
#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

// Int8 distances stand in for exact ones if their rounding margin is at most this share of them.
constexpr float kRoughEnough = 0.05F;

}  // namespace

// Picks one vector's nearest centroids from its int8 scores.
class CentroidIndex::NearestSelector {
 public:
  NearestSelector(const CentroidIndex& index, size_t count)
      : index_(index),
        count_(count),
        minima_(std::min(RoundUp(2 * count, kBlockRows), index.packed_.blocks().padded_rows())),
        contenders_(index.packed_.blocks().padded_rows()),
        scorer_(index.metric_) {}

  void Select(const float* vector, const float* scores, float step, Candidate* out) {
    const size_t size = contenders_.size();
    size_t found = kernels_.find_at_most(
        scores, size, index_.AddRoundingMargin(Bound(scores), step), contenders_.data());
    if (found < count_) {  // Only if scores overflowed.
      found = index_.centroids_.rows;
      std::iota(contenders_.begin(), contenders_.end(), 0);
    }
    rows_.resize(found);
    for (size_t i = 0; i < found; ++i) rows_[i] = index_.centroids_.row(contenders_[i]);
    const std::span<const float> exact = scorer_.Score({vector, 1, index_.centroids_.dim}, rows_);
    ranked_.resize(found);
    for (size_t i = 0; i < found; ++i) ranked_[i] = {exact[i], contenders_[i]};
    SortCandidates(std::span(ranked_));
    std::copy_n(ranked_.begin(), count_, out);
  }

 private:
  // Returns a score that at least `count_` centroids are at or below. The scores are folded into
  // columns, whose minima belong to distinct centroids, so the count-th smallest minimum is such a
  // score. Finding it costs far less than selecting among all scores.
  float Bound(const float* scores) {
    kernels_.fold_minima(scores, contenders_.size(), minima_.size(), minima_.data());
    if (count_ == 1) return std::ranges::min(minima_);
    const auto nth = minima_.begin() + static_cast<ptrdiff_t>(count_) - 1;
    std::ranges::nth_element(minima_, nth);
    return *nth;
  }

  const Kernels& kernels_ = BestKernels();
  const CentroidIndex& index_;
  size_t count_;
  std::vector<float> minima_;
  std::vector<uint32_t> contenders_;
  std::vector<RawVector> rows_;
  std::vector<Candidate> ranked_;
  ExactScorer scorer_;
};

CentroidIndex::CentroidIndex(Metric metric, Matrix centroids)
    : CentroidIndex(metric, centroids, Mean(centroids)) {}

CentroidIndex::CentroidIndex(Metric metric, Matrix centroids, const std::vector<float>& mean)
    : metric_(metric), centroids_(centroids), packed_(metric, centroids, mean, {}) {
  if (metric != Metric::kInnerProduct) return;
  const RawVector center = mean.data();
  ExactScorer scorer(Metric::kL2);
  radius_ = std::sqrt(std::ranges::max(scorer.Score(centroids, {&center, 1})));
}

// Rounding moves a vector by 0.29 steps (one standard deviation) along any one direction. Two steps
// cover that error on both sides of a comparison, and the centroids' own, finer rounding.
float CentroidIndex::AddRoundingMargin(float bound, float step) const {
  if (metric_ == Metric::kInnerProduct) return bound + 2 * step * radius_;
  const float distance = std::sqrt(std::max(bound, 0.0F)) + 2 * step;
  return std::max(bound, distance * distance);
}

void CentroidIndex::ForEachScored(Matrix vectors,
                                  const std::function<void(size_t, Scores)>& visit) const {
  const size_t stride = packed_.blocks().padded_rows();
  const auto scores =
      std::make_unique_for_overwrite<float[]>(std::min(kTileQueries, vectors.rows) * stride);
  QueryTile tile(vectors.dim);
  for (size_t first = 0; first < vectors.rows; first += kTileQueries) {
    const size_t slots = std::min(kTileQueries, vectors.rows - first);
    std::array<float, kTileQueries> steps{};
    for (size_t s = 0; s < slots; ++s) steps[s] = tile.Set(s, vectors.row(first + s), packed_);
    std::array<uint64_t, kTileQueries> passed{};
    for (size_t row = 0; row < stride; row += kTileRows) {
      tile.Score(slots, packed_.blocks().TileAt(row), &scores[row], stride, passed.data());
    }
    for (size_t s = 0; s < slots; ++s) visit(first + s, {{&scores[s * stride], stride}, steps[s]});
  }
}

void CentroidIndex::Nearest(Matrix vectors, size_t count, std::span<Candidate> out) const {
  NearestSelector selector(*this, count);
  ForEachScored(vectors, [&](size_t i, Scores scores) {
    selector.Select(vectors.row(i), scores.values.data(), scores.step, &out[i * count]);
  });
}

std::vector<Candidate> CentroidIndex::RankRoughly(const float* vector, Scores scores,
                                                  size_t count) const {
  const Kernels& kernels = BestKernels();
  const auto [values, step] = scores;
  thread_local std::vector<float> minima;
  thread_local std::vector<uint32_t> contenders;
  // The largest of n columns' minima has about n ln(n) scores at or below it.
  minima.resize(RoundUp(CeilDiv(count, 4), kBlockRows));
  contenders.resize(values.size());
  kernels.fold_minima(values.data(), values.size(), minima.size(), minima.data());
  const auto [least, most] = std::ranges::minmax(minima);
  const bool wants_all = count == centroids_.rows;
  const size_t found =
      kernels.find_at_most(values.data(), values.size(),
                           wants_all ? std::numeric_limits<float>::max() : most, contenders.data());
  const float scale = metric_ == Metric::kInnerProduct ? most - least : least;
  const bool is_fine = AddRoundingMargin(least, step) - least < kRoughEnough * scale;
  if (!is_fine || found < (wants_all ? count : minima.size())) {
    std::vector<Candidate> nearest(count);
    NearestSelector(*this, count).Select(vector, values.data(), step, nearest.data());
    return nearest;
  }
  std::vector<Candidate> nearest(found);
  for (size_t i = 0; i < found; ++i) nearest[i] = {values[contenders[i]], contenders[i]};
  SortCandidates(std::span(nearest));
  return nearest;
}

}  // namespace lakevec
