#include "lakevec/ann/train/centroid_groups.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

constexpr size_t kCentroidsPerTask = 96;

// A centroid's nearest group, and how much farther the next nearest is.
struct GroupWish {
  uint32_t centroid;
  uint32_t group;
  float lead;
};

GroupWish WishOf(uint32_t centroid, std::span<const float> distances) {
  uint32_t nearest = 0;
  float second = std::numeric_limits<float>::max();
  for (uint32_t group = 1; group < distances.size(); ++group) {
    second = std::min(second, std::max(distances[group], distances[nearest]));
    if (distances[group] < distances[nearest]) nearest = group;
  }
  return {centroid, nearest, second - distances[nearest]};
}

}  // namespace

CentroidGroups::CentroidGroups(size_t centroids, size_t size) : group_size(size), order(centroids) {
  std::iota(order.begin(), order.end(), 0);
}

size_t CentroidGroups::count() const { return CeilDiv(order.size(), group_size); }

std::span<const uint32_t> CentroidGroups::operator[](size_t group) const {
  const size_t first = group * group_size;
  return std::span(order).subspan(first, std::min(group_size, order.size() - first));
}

std::vector<float> CentroidGroups::Means(Matrix centroids) const {
  std::vector<float> means(count() * centroids.dim);
  for (size_t group = 0; group < count(); ++group) {
    float* const mean = &means[group * centroids.dim];
    const float share = 1 / static_cast<float>((*this)[group].size());
    for (const uint32_t member : (*this)[group]) {
      for (size_t j = 0; j < centroids.dim; ++j) mean[j] += share * centroids.row(member)[j];
    }
  }
  return means;
}

void CentroidGroups::Improve(Context& context, Matrix centroids) {
  const std::vector<float> means = Means(centroids);
  // The groups that still have room, and their means.
  std::vector<uint32_t> open(count());
  std::iota(open.begin(), open.end(), 0);
  std::vector<RawVector> open_means;
  for (const uint32_t group : open) open_means.push_back(&means[group * centroids.dim]);

  std::vector<GroupWish> wishes(centroids.rows);
  context.ParallelRanges(centroids.rows, kCentroidsPerTask, [&](size_t begin, size_t end) {
    ExactScorer scorer(Metric::kL2);
    const std::span<const float> distances = scorer.Score(centroids.Slice(begin, end), open_means);
    for (size_t c = begin; c < end; ++c) {
      wishes[c] = WishOf(c, distances.subspan((c - begin) * open.size(), open.size()));
    }
  });

  // Those with the most to lose choose first.
  std::ranges::stable_sort(wishes, std::greater(), &GroupWish::lead);
  std::vector<size_t> filled(count());
  const auto is_full = [&](size_t group) { return filled[group] == (*this)[group].size(); };
  ExactScorer scorer(Metric::kL2);
  for (auto [centroid, group, lead] : wishes) {
    if (is_full(group)) {
      context.Check();
      const auto distances = scorer.Score(centroids.Slice(centroid, centroid + 1), open_means);
      group = open[std::ranges::min_element(distances) - distances.begin()];
    }
    order[group * group_size + filled[group]++] = centroid;
    if (!is_full(group)) continue;
    std::erase(open, group);
    std::erase(open_means, &means[group * centroids.dim]);
  }
}

}  // namespace lakevec
