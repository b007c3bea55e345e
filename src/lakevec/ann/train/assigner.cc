#include "lakevec/ann/train/assigner.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lakevec/ann/core/grouping.h"
#include "lakevec/base/bytes.h"
#include "lakevec/base/prefetch.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

// With fewer centroids or vectors than these, training pivots would cost about as much as it saves.
constexpr size_t kMinCentroids = 256;
constexpr size_t kMinVectorsPerCentroid = 16;

// Searching around a pivot copies and quantizes the vector a second time, which takes as long as
// comparing it with this many centroids.
constexpr size_t kStepCost = 96;

// A vector whose pivot lacks its true centroid may land in a distant list, where no search would
// look for it. So this fraction of the vectors, those farthest from their centroids, is compared
// with all centroids.
constexpr double kRecheckedShare = 0.02;

// For each pivot, its distance to each centroid.
std::vector<Candidate> ScoreCentroids(Context& context, Matrix pivots, Matrix centroids) {
  std::vector<RawVector> rows;
  for (size_t c = 0; c < centroids.rows; ++c) rows.push_back(centroids.row(c));
  std::vector<Candidate> scored(pivots.rows * rows.size());
  context.ParallelRanges(pivots.rows, 12, [&](size_t begin, size_t end) {
    ExactScorer scorer(Metric::kL2);
    const float* distance = scorer.Score(pivots.Slice(begin, end), rows).data();
    for (size_t p = begin; p < end; ++p) {
      const std::span own = std::span(scored).subspan(p * rows.size(), rows.size());
      for (uint32_t c = 0; c < own.size(); ++c) own[c] = {*distance++, c};
    }
  });
  return scored;
}

constexpr size_t kPieceRows = 8 * kTileQueries;

// For each i in `chosen`, sets nearest[i] to the nearest of `centroids` to vector i.
void Reassign(const CentroidIndex& centroids, Matrix vectors, std::span<const uint32_t> chosen,
              std::span<Candidate> nearest) {
  std::vector<float> piece;
  std::array<Candidate, kPieceRows> found;
  while (!chosen.empty()) {
    const std::span<const uint32_t> some = chosen.first(std::min(chosen.size(), kPieceRows));
    chosen = chosen.subspan(some.size());
    piece.clear();
    for (const uint32_t i : some) Prefetch(vectors.row(i), vectors.dim * sizeof(float));
    for (const uint32_t i : some) piece.insert(piece.end(), vectors.row(i), vectors.row(i + 1));
    centroids.Nearest({piece.data(), some.size(), vectors.dim}, 1, found);
    for (size_t i = 0; i < some.size(); ++i) nearest[some[i]] = found[i];
  }
}

}  // namespace

Assigner::Assigner(Context& context, Matrix centroids, Matrix sample, size_t vectors,
                   double exact_share, PivotTrainer train_pivots)
    : all_(Metric::kL2, centroids) {
  const size_t count = centroids.rows;
  if (count < kMinCentroids || vectors < kMinVectorsPerCentroid * count || sample.rows == 0) return;
  const size_t pivots = RoundUp(static_cast<size_t>(2.5 * std::sqrt(count)), kBlockRows);
  Context silent = context.WithGrace();
  pivot_values_ = train_pivots(silent, centroids, pivots);
  const Matrix pivot_matrix{pivot_values_.data(), pivots, centroids.dim};
  pivots_.emplace(Metric::kL2, pivot_matrix);
  std::vector<Candidate> scored = ScoreCentroids(context, pivot_matrix, centroids);
  const auto around = [&](size_t pivot) { return std::span(scored).subspan(pivot * count, count); };

  // needs[i] is the rank of sample vector i's true centroid, by distance from the vector's pivot.
  // The pivot must keep that many centroids for the vector to be assigned exactly.
  sample = sample.Slice(0, std::min(sample.rows, kSampleRows));
  std::vector<Candidate> nearest = all_.Assign(context, sample);
  const std::vector<Candidate> pivot_of = pivots_->Assign(context, sample);
  std::vector<size_t> needs(sample.rows);
  for (size_t i = 0; i < needs.size(); ++i) {
    const std::span<const Candidate> own = around(pivot_of[i].row());
    needs[i] = 1 + std::ranges::count_if(
                       own, [last = own[nearest[i].row()]](Candidate c) { return c < last; });
  }
  std::ranges::sort(needs);
  const size_t neighbors = RoundUp(
      needs[static_cast<size_t>(exact_share * static_cast<double>(needs.size() - 1))], kBlockRows);
  const size_t bytes = pivots * neighbors * (PaddedDims(centroids.dim) + 2 * sizeof(float));
  if (2 * (pivots + neighbors + kStepCost) > count ||
      bytes > context.memory().ShareFor(share::kCentroidNeighbours))
    return;

  std::ranges::sort(nearest, std::less());
  recheck_distance_ =
      nearest[static_cast<size_t>((1 - kRecheckedShare) * static_cast<double>(nearest.size()))]
          .distance();
  memory_.emplace(context.memory(), bytes, "assigning rows to lists");
  around_.resize(pivots);
  context.ParallelFor(pivots, [&](size_t pivot) {
    const std::span<Candidate> own = around(pivot);
    std::ranges::nth_element(own, own.begin() + static_cast<ptrdiff_t>(neighbors), std::less());
    std::vector<uint32_t> members;
    for (const Candidate centroid : own.first(neighbors)) members.push_back(centroid.row());
    around_[pivot].emplace(centroids, std::move(members), pivot_matrix.row(pivot));
  });
}

std::vector<Candidate> Assigner::Assign(Context& context, Matrix vectors) const {
  if (around_.empty()) return all_.Assign(context, vectors);
  std::vector<Candidate> nearest = pivots_->Assign(context, vectors);
  const Grouping groups(vectors.rows, around_.size(), [&](size_t i) { return nearest[i].row(); });
  context.ParallelFor(groups.size(), [&](size_t pivot) {
    Reassign(*around_[pivot], vectors, groups[pivot], nearest);
  });
  std::vector<uint32_t> far;
  for (uint32_t i = 0; i < nearest.size(); ++i) {
    if (nearest[i].distance() > recheck_distance_) far.push_back(i);
  }
  context.ParallelRanges(far.size(), kPieceRows, [&](size_t begin, size_t end) {
    Reassign(all_, vectors, std::span(far).subspan(begin, end - begin), nearest);
  });
  return nearest;
}

}  // namespace lakevec
