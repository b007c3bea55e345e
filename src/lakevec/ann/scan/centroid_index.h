// Finds the centroids nearest to a query, which are those of the lists that it probes.
//
// All centroids are scored in int8. Those that rounding could have misplaced are then compared in
// float32, so the answer is, with high probability, that of an exact search.
#pragma once

#include <cstdint>
#include <functional>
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

  // The int8 distances from one vector to all centroids, and the step of that vector's rounding.
  // NaN pads them to a multiple of kBlockRows.
  struct Scores {
    std::span<const float> values;
    float step;
  };

  // Calls visit(i, scores) for each vector i. The scores last only until it returns.
  void ForEachScored(Matrix vectors, const std::function<void(size_t, Scores)>& visit) const;

  // As Nearest, for one vector and its own scores, but several times quicker. It gives about
  // `count` centroids, or all if all are asked for, and keeps their int8 distances if those are
  // good to a few percent.
  std::vector<Candidate> RankRoughly(const float* vector, Scores scores, size_t count) const;

 private:
  class NearestSelector;
  CentroidIndex(Metric metric, Matrix centroids, const std::vector<float>& mean);

  // Loosens `bound` by the error of int8 scores.
  float AddRoundingMargin(float bound, float step) const;

  Metric metric_;
  Matrix centroids_;
  PackedRows packed_;
  // For inner product, the largest distance from a centroid to the centroids' mean.
  float radius_ = 0;
};

}  // namespace lakevec
