// Assigns many vectors to their nearest centroids, which is most of the work of building an index.
//
// To save comparisons, the centroids are divided into groups of near ones. A vector is rounded to
// int8 once, compared with the groups' means, and then only with the members of the nearest groups.
// How many groups it must probe depends on the data, so that is measured on a sample. If the
// shortcut would save too little, every vector probes every group. The centroids that rounding
// could have misplaced are compared in float32.
#pragma once

#include <optional>
#include <vector>

#include "lakevec/ann/core/candidate.h"
#include "lakevec/ann/scan/packed_rows.h"
#include "lakevec/ann/train/centroid_groups.h"

namespace lakevec {

// Distances are squared L2. Thread-safe, and the answers do not depend on the number of threads.
class Assigner {
 public:
  // At most this many rows of `sample` are used.
  static constexpr size_t kSampleRows = 512;

  // Prepares to assign `vectors` vectors in all, of which the fraction `exact_share` should get
  // their true nearest centroid. `sample` must be typical of those vectors; if it is empty, every
  // group is probed. The centroids must outlive the assigner. If they have moved only a little
  // since an earlier assigner was made, its groups() save time as `earlier`.
  Assigner(Context& context, Matrix centroids, Matrix sample, size_t vectors, double exact_share,
           const std::optional<CentroidGroups>& earlier = std::nullopt);

  bool skips_groups() const { return reach_ != kAllGroups; }
  const CentroidGroups& groups() const { return groups_; }

  // Returns, for each vector, the number of its centroid and the distance to it.
  std::vector<Candidate> Assign(Context& context, Matrix vectors) const;

 private:
  class Piece;
  static constexpr size_t kAllGroups = 0;

  void MeasureReach(Context& context, Matrix sample, double exact_share);

  Matrix centroids_;
  std::vector<float> center_;  // Vectors, centroids and means are all rounded around this.
  CentroidGroups groups_;
  PackedRows members_;  // In the order of the groups.
  std::optional<PackedRows> means_;
  // Unless this is kAllGroups, a vector probes this many of its nearest groups, or somewhat more.
  size_t reach_ = kAllGroups;
  // A vector that ends up farther than this from its centroid is compared with all centroids.
  float recheck_distance_ = 0;
};

}  // namespace lakevec
