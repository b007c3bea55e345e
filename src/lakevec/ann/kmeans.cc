#include "lakevec/ann/kmeans.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "lakevec/ann/centroid_index.h"
#include "lakevec/ann/grouping.h"

namespace lakevec {
namespace {

constexpr int kMaxRounds = 12;
constexpr double kMinGain = 0.001;  // Relative fall in the error below which training stops.

void Average(Matrix points, std::span<const uint32_t> members, float* mean) {
  std::fill_n(mean, points.dim, 0.0F);
  for (const uint32_t member : members) {
    const float* point = points.row(member);
    for (size_t j = 0; j < points.dim; ++j) mean[j] += point[j];
  }
  for (size_t j = 0; j < points.dim; ++j) mean[j] /= static_cast<float>(members.size());
}

// Gives each starved centroid half of one of the largest clusters, by placing the two on either
// side of its mean, along the line to one of its points. Returns whether any moved.
bool SplitLargest(Matrix points, const Grouping& clusters, size_t starved_size, float* centroids) {
  std::vector<uint32_t> by_size(clusters.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, {}, [&](uint32_t c) { return clusters[c].size(); });
  size_t moved = 0;
  for (; moved < by_size.size() / 2 && clusters[by_size[moved]].size() <= starved_size; ++moved) {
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
  return moved > 0;
}

}  // namespace

std::vector<float> TrainKMeans(Context& context, Matrix points, size_t count) {
  std::vector<float> centroids(points.data, points.row(count));
  double previous_error = std::numeric_limits<double>::infinity();
  context.BeginStage("training", kMaxRounds);
  for (int round = 0; round < kMaxRounds; ++round) {
    const std::vector<Candidate> nearest =
        CentroidIndex(Metric::kL2, {centroids.data(), count, points.dim}).Assign(context, points);
    const Grouping clusters(points.rows, count, [&](size_t i) { return nearest[i].row(); });
    context.ParallelRanges(count, 16, [&](size_t begin, size_t end) {
      for (size_t c = begin; c < end; ++c) {
        if (!clusters[c].empty()) Average(points, clusters[c], &centroids[c * points.dim]);
      }
    });
    context.Advance(1);

    // A centroid with next to no points is wasted. Late rounds are left to settle.
    const bool split = round < kMaxRounds - 3 &&
                       SplitLargest(points, clusters, points.rows / count / 16, centroids.data());
    double error = 0;
    for (const Candidate candidate : nearest) error += candidate.distance();
    if (!split && error >= previous_error * (1 - kMinGain)) break;
    previous_error = split ? std::numeric_limits<double>::infinity() : error;
  }
  return centroids;
}

}  // namespace lakevec
