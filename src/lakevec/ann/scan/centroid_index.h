// Finds the centroids nearest to a query, which are those of the lists that it probes.
//
// All centroids are scored in int8. Those that rounding could have misplaced are then compared in
// float32, so the answer is, with high probability, that of an exact search.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lakevec/ann/core/candidate.h"
#include "lakevec/ann/scan/packed_rows.h"

namespace lakevec {

// Thread-safe. The centroids are not copied, and must outlive the index.
class CentroidIndex {
 public:
  // `metric` is kL2 or kInnerProduct.
  CentroidIndex(Metric metric, Matrix centroids);

  size_t MemoryBytes() const { return packed_.MemoryBytes(); }

  // Writes the `count` nearest centroids of each vector, nearest first, to out[i * count] onwards.
  // `count` is at most the number of centroids.
  void Nearest(Matrix vectors, size_t count, std::span<Candidate> out) const;

  // As Nearest, but several times quicker. It gives about `count` centroids for each vector, or all
  // if all are asked for, and keeps their int8 distances if those are good to a few percent.
  std::vector<std::vector<Candidate>> RankRoughly(Matrix vectors, size_t count) const;

 private:
  class NearestSelector;
  CentroidIndex(Metric metric, Matrix centroids, const std::vector<float>& mean);

  // Calls visit(i, scores, step) with the int8 scores of vector i, and its rounding step.
  template <typename Visit>
  void ForEachScored(Matrix vectors, Visit visit) const;

  Metric metric_;
  Matrix centroids_;
  PackedRows packed_;
  // For inner product, the largest distance from a centroid to the centroids' mean.
  float radius_ = 0;
};

}  // namespace lakevec
