// When a query has searched an index widely enough.
//
// A search widens along a fixed ladder of widths. At a rung, it compares what it has found (its
// Standing) with what it has not yet looked at (the Frontier). The result is a *confidence*, which
// grows roughly as the inverse of the share of the true hits that are still missing. The query
// stops once that reaches the value that calibration found to give the recall wanted.
//
// The rule reads only the distances of live hits. So a filter, deleted rows, a large k, groups and
// an unusual query all act on it in the same way: they push the k-th hit outwards, towards the
// frontier. Hits from other levels pull it inwards.
#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <span>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/ann/core/metric.h"
#include "lakevec/ann/core/shortlists.h"

namespace lakevec {

// The rung that follows `width`. The ladder starts at 1.
inline size_t NextWidth(size_t width) { return width + 1 + width / 5; }

// The rung at which a query is first judged, in an index where a typical one needs `usual_width`.
size_t FirstWidth(IndexType type, size_t usual_width);

// The edge of what a search of some width has looked at.
struct Frontier {
  size_t width = 0;  // For a graph, it includes the dead nodes in the beam.
  // For IVF, the squared L2 distance (or the negated dot product) to the next list's centroid. For
  // a graph, the same to the last node of the beam, as its code estimates it.
  float distance = 0;
  float halfway_distance = 0;  // The same at half the width.
  // For IVF, the mean squared distance from a row to its centroid, in the lists probed.
  float spread = 0;
  // For a graph, the mean and the standard deviation of the amounts by which the codes of the
  // beam's nodes underestimate their distances.
  float code_bias = 0;
  float code_noise = 0;
};

// A query's hits so far.
struct Standing {
  // The distance of the last hit, or infinity if there are too few.
  float distance = std::numeric_limits<float>::infinity();
  // The mean width at which the index found its share of them. If that is small beside the present
  // width, new hits have dried up.
  float mean_found_at = 1;
  // For IVF, the mean distance to the centroids of those hits' lists, on the Frontier's scale.
  float mean_centroid_distance = 0;
  size_t count = 0;  // Of rows or groups.
};

// A few hits say too little about where the others lie, so the rule looks at this many even if k
// is smaller.
inline constexpr size_t kMinHitsJudged = 10;

// Gives the distance to the centroid of the list that an IVF search probes at some width.
using CentroidDistance = std::function<float(uint32_t width)>;

// The standing of a sorted shortlist, whose hits are its first k groups and at least `min_rows`.
Standing StandingOf(std::span<const Shortlists::Entry> sorted, size_t k, size_t min_rows,
                    const CentroidDistance& centroid_distance = nullptr);

// The rule for one query.
class StoppingRule {
 public:
  StoppingRule(IndexType type, Metric metric, std::span<const float> query);

  // Zero or NaN, which meet no threshold, if the inputs say nothing.
  double Confidence(const Frontier& frontier, const Standing& standing) const;

  // Converts Calibration's dimensionless rerank margin to this query's distances. The error of an
  // IVF code is proportional to its row's distance from the centroid, and a query sees that error
  // in proportion to its own distance from the row or, for inner product, to its length.
  RerankMargin ScaleMargin(size_t k, float margin, float spread) const;

 private:
  double IvfConfidence(const Frontier& frontier, const Standing& standing) const;
  double GraphConfidence(const Frontier& frontier, const Standing& standing) const;
  double OnIndexScale(float distance) const;

  IndexType type_;
  Metric metric_;
  double query_length_;  // Only inner product needs it.
};

}  // namespace lakevec
