// Assigns many vectors to their nearest centroids, which is most of the work of building an index.
//
// To save comparisons, the centroids are themselves clustered, around a few *pivots*. A vector is
// compared with the pivots, and then only with the centroids nearest to its pivot. How many
// centroids each pivot needs depends on the data, so it is measured on a sample. If the shortcut
// would not halve the work, no pivots are used and every vector is compared with every centroid.
#pragma once

#include <optional>
#include <vector>

#include "lakevec/ann/scan/centroid_index.h"

namespace lakevec {

// Distances are squared L2. Thread-safe, and the answers do not depend on the number of threads.
class Assigner {
 public:
  // Clusters `points`, and returns `count` centers. Callers pass TrainKMeans, which is a parameter
  // because k-means itself uses an Assigner.
  using PivotTrainer = std::vector<float> (*)(Context& context, Matrix points, size_t count);

  // At most this many rows of `sample` are used.
  static constexpr size_t kSampleRows = 1024;

  // Prepares to assign `vectors` vectors in all, of which the fraction `exact_share` should get
  // their true nearest centroid. `sample` must be typical of those vectors; if it is empty, no
  // pivots are used. The centroids must outlive the assigner.
  Assigner(Context& context, Matrix centroids, Matrix sample, size_t vectors, double exact_share,
           PivotTrainer train_pivots);

  bool uses_pivots() const { return !around_.empty(); }

  // Returns, for each vector, the number of its centroid and the distance to it.
  std::vector<Candidate> Assign(Context& context, Matrix vectors) const;

 private:
  CentroidIndex all_;
  std::vector<float> pivot_values_;
  std::optional<CentroidIndex> pivots_;
  // For each pivot, an index of the centroids nearest to it. Empty if pivots are not used.
  std::vector<std::optional<CentroidIndex>> around_;
  // A vector that ends up farther than this from its centroid is compared with all centroids.
  float recheck_distance_ = 0;
  std::optional<Reservation> memory_;
};

}  // namespace lakevec
