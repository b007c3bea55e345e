// Finds the centroids nearest to a vector: the inner loop of both training and probing.
//
// All centroids are scored in int8. Those that rounding could have misplaced are then compared in
// float32, so the answer is, with high probability, that of an exact search.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lakevec/ann/core/candidate.h"
#include "lakevec/ann/scan/packed_rows.h"
#include "lakevec/base/context.h"

namespace lakevec {

// Thread-safe. The centroids are not copied, and must outlive the index.
class CentroidIndex {
 public:
  // `metric` is kL2 or kInnerProduct.
  CentroidIndex(Metric metric, Matrix centroids);
  // An L2 index of only the centroids numbered in `members`, which are quantized relative to
  // `center`. Results still give a centroid's number among all `centroids`.
  CentroidIndex(Matrix centroids, std::vector<uint32_t> members, const float* center);

  size_t MemoryBytes() const { return packed_.MemoryBytes(); }

  // Writes the `count` nearest centroids of each vector, nearest first, to out[i * count] onwards.
  // `count` is at most the number of centroids.
  void Nearest(Matrix vectors, size_t count, std::span<Candidate> out) const;

  // As Nearest, but several times quicker. It gives about `count` centroids for each vector, or all
  // if all are asked for, and keeps their int8 distances if those are good to a few percent.
  std::vector<std::vector<Candidate>> RankRoughly(Matrix vectors, size_t count) const;

  // The nearest centroid of each vector, found in parallel.
  std::vector<Candidate> Assign(Context& context, Matrix vectors) const;

 private:
  class NearestSelector;
  CentroidIndex(Metric metric, Matrix centroids, const std::vector<float>& mean);

  // Calls visit(i, scores, step) with the int8 scores of vector i, and its rounding step.
  template <typename Visit>
  void ForEachScored(Matrix vectors, Visit visit) const;

  Metric metric_;
  Matrix centroids_;
  std::vector<uint32_t> members_;  // The centroid number of each row of `packed_`.
  PackedRows packed_;
  // For inner product, the largest distance from a centroid to the centroids' mean.
  float radius_ = 0;
};

}  // namespace lakevec
