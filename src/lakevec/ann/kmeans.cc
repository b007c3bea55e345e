#include "lakevec/ann/kmeans.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "lakevec/ann/assigner.h"
#include "lakevec/ann/grouping.h"
#include "lakevec/base/prefetch.h"

namespace lakevec {
namespace {

// Each round takes one in so many of the points. Early rounds only place the centroids roughly.
constexpr std::array<size_t, 10> kThinning = {4, 4, 4, 4, 2, 2, 2, 1, 1, 1};
constexpr size_t kSettlingRounds = 3;  // The last ones move no centroid to another cluster.
constexpr size_t kMinPointsPerCentroid = 16;
constexpr double kExactShare = 0.95;  // A point in its second-best cluster hardly moves a mean.

void Average(Matrix points, std::span<const uint32_t> members, float* mean) {
  std::fill_n(mean, points.dim, 0.0F);
  for (const uint32_t member : members) Prefetch(points.row(member), points.dim * sizeof(float));
  for (const uint32_t member : members) {
    const float* point = points.row(member);
    for (size_t j = 0; j < points.dim; ++j) mean[j] += point[j];
  }
  for (size_t j = 0; j < points.dim; ++j) mean[j] /= static_cast<float>(members.size());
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
  size_t sample = std::min(all.rows, Assigner::kSampleRows);  // The last, so not the seeds.
  context.BeginStage("training", kThinning.size(), "");
  for (size_t round = 0; round < (count == 1 ? 1 : kThinning.size()); ++round) {
    const Matrix points = all.Slice(0, std::min(all.rows, std::max(all.rows / kThinning[round],
                                                                   kMinPointsPerCentroid * count)));
    const Assigner assigner(context, {centroids.data(), count, points.dim},
                            all.Slice(all.rows - sample, all.rows), points.rows, kExactShare);
    if (!assigner.uses_pivots() && round > 0) sample = 0;  // No use in trying again.
    const std::vector<Candidate> nearest = assigner.Assign(context, points);
    const Grouping clusters(points.rows, count, [&](size_t i) { return nearest[i].row(); });
    context.ParallelRanges(count, 16, [&](size_t begin, size_t end) {
      for (size_t c = begin; c < end; ++c) {
        if (!clusters[c].empty()) Average(points, clusters[c], &centroids[c * points.dim]);
      }
    });
    // A centroid with next to no points is wasted.
    if (round + kSettlingRounds < kThinning.size()) {
      SplitLargest(points, clusters, points.rows / count / 16, centroids.data());
    }
    context.Advance(1);
  }
  return centroids;
}

}  // namespace lakevec
