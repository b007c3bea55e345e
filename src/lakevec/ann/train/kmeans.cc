#include "lakevec/ann/train/kmeans.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "lakevec/ann/core/grouping.h"
#include "lakevec/ann/train/assigner.h"
#include "lakevec/base/prefetch.h"

namespace lakevec {
namespace {

// Each round assigns the next batch of the points. In the first kPlacingRounds, a centroid becomes
// the mean of that batch's points alone, and a starved one may be moved to another cluster. In
// later rounds it is a running mean, in which older batches count for less.
constexpr size_t kRounds = 12;
constexpr size_t kRoundsOfOneBatch = 10;
constexpr size_t kPlacingRounds = 5;
constexpr size_t kMaxBatches = 8;
constexpr size_t kMinPointsPerCentroid = 16;
constexpr double kExactPoints = 0.95;  // A point in its second-best cluster hardly moves a mean.

// Updates `mean`, which stands for `weight` earlier points, to include the points in `members`.
// Summing offsets from the mean loses less to rounding than summing the points, and nothing if all
// points are equal.
void Average(Matrix points, std::span<const uint32_t> members, float weight, float* mean) {
  std::vector<float> offset(points.dim);
  for (const uint32_t member : members) Prefetch(points.row(member), points.dim * sizeof(float));
  for (const uint32_t member : members) {
    const float* point = points.row(member);
    for (size_t j = 0; j < points.dim; ++j) offset[j] += point[j] - mean[j];
  }
  const float total = weight + static_cast<float>(members.size());
  for (size_t j = 0; j < points.dim; ++j) mean[j] += offset[j] / total;
}

// Gives each starved centroid half of one of the largest clusters, by placing the two on either
// side of its mean, along the line to one of its points.
void SplitLargest(Matrix points, const Grouping& clusters, size_t starved_size, float* centroids) {
  std::vector<uint32_t> by_size(clusters.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, {}, [&](uint32_t c) { return clusters[c].size(); });
  for (size_t moved = 0;
       moved < by_size.size() / 2 && clusters[by_size[moved]].size() <= starved_size; ++moved) {
    const uint32_t donor = by_size[by_size.size() - 1 - moved];
    if (clusters[donor].size() <= 2 * starved_size + 1) break;
    const float* point = points.row(clusters[donor].back());
    float* kept = centroids + donor * points.dim;
    float* placed = centroids + by_size[moved] * points.dim;
    for (size_t j = 0; j < points.dim; ++j) {
      const float nudge = (point[j] - kept[j]) / 8;
      placed[j] = kept[j] + nudge;
      kept[j] -= nudge;
    }
  }
}

}  // namespace

std::vector<float> TrainKMeans(Context& context, Matrix all, size_t count) {
  std::vector<float> centroids(all.data, all.row(count));
  // The assigner's sample comes from the end of the points, because the first ones are the seeds.
  size_t sample = std::min(all.rows, Assigner::kSampleRows);
  const size_t batches =
      count == 1 ? 1 : std::clamp<size_t>(all.rows / count / kMinPointsPerCentroid, 1, kMaxBatches);
  const size_t rounds = count == 1 ? 1 : batches == 1 ? kRoundsOfOneBatch : kRounds;
  std::vector<float> weights(count);
  std::optional<CentroidGroups> groups;
  context.BeginStage("training", rounds, "");
  for (size_t round = 0; round < rounds; ++round) {
    const size_t batch = round % batches;
    const Matrix points = all.Slice(batch * all.rows / batches, (batch + 1) * all.rows / batches);
    const Assigner assigner(context, {centroids.data(), count, points.dim},
                            all.Slice(all.rows - sample, all.rows), points.rows, kExactPoints,
                            groups);
    groups = assigner.groups();
    // Skipping groups did not pay, even with centroids that had time to settle, so stop trying.
    if (!assigner.skips_groups() && round > 1) sample = 0;
    const std::vector<Candidate> nearest = assigner.Assign(context, points);
    const Grouping clusters(points.rows, count, [&](size_t i) { return nearest[i].row(); });
    const float kept = round < kPlacingRounds ? 0 : 1 - 1 / static_cast<float>(batches);
    context.ParallelRanges(count, 16, [&](size_t begin, size_t end) {
      for (size_t c = begin; c < end; ++c) {
        if (clusters[c].empty()) continue;
        Average(points, clusters[c], kept * weights[c], &centroids[c * points.dim]);
        weights[c] = kept * weights[c] + static_cast<float>(clusters[c].size());
      }
    });
    // A centroid with next to no points is wasted.
    if (round + 1 < kPlacingRounds) {
      SplitLargest(points, clusters, points.rows / count / 16, centroids.data());
    }
    context.Advance(1);
  }
  return centroids;
}

}  // namespace lakevec
