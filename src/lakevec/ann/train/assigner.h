// Gives each of many vectors its nearest centroid, which is most of the work of building an index.
//
// A vector is first compared with a few *pivots*, and then only with the centroids around its
// pivot. How many those must be depends on the data, so it is measured. Where they would be most of
// the centroids, there are no pivots, and every answer is exact.
#pragma once

#include <optional>
#include <vector>

#include "lakevec/ann/scan/centroid_index.h"

namespace lakevec {

// Under L2. Thread-safe, and the answers do not depend on the number of threads.
class Assigner {
 public:
  // How many vectors are enough for `sample`.
  static constexpr size_t kSampleRows = 1024;

  // For `vectors` vectors in all, of which the share `exact` should get the very nearest centroid.
  // The first rows of `sample` stand for them. The centroids must outlive it.
  Assigner(Context& context, Matrix centroids, Matrix sample, size_t vectors, double exact);

  bool uses_pivots() const { return !around_.empty(); }

  std::vector<Candidate> Assign(Context& context, Matrix vectors) const;

 private:
  CentroidIndex all_;
  std::vector<float> pivot_values_;
  std::optional<CentroidIndex> pivots_;
  std::vector<std::optional<CentroidIndex>> around_;  // By pivot. Empty if there are none.
  float doubted_ = 0;  // The squared distance beyond which a pivot's answer is checked.
  std::optional<Reservation> memory_;
};

}  // namespace lakevec
