// Divides centroids into groups of equal size, each of centroids that are near one another, by a
// k-means in which a full group takes no more members.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lakevec/ann/core/metric.h"
#include "lakevec/base/context.h"

namespace lakevec {

// Group g is the centroids numbered in order[g * group_size] onwards. The last may be short.
struct CentroidGroups {
  size_t group_size = 1;
  std::vector<uint32_t> order;

  // Groups of consecutive centroids.
  CentroidGroups(size_t centroids, size_t size);

  size_t count() const;
  std::span<const uint32_t> operator[](size_t group) const;

  // The mean of each group, row-major.
  std::vector<float> Means(Matrix centroids) const;

  // One round of the k-means. The result does not depend on the number of threads.
  void Improve(Context& context, Matrix centroids);
};

}  // namespace lakevec
