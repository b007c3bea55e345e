// Judges whether an IVF index should be scanned by signs. Those are several times quicker to read
// than bytes, but every row that they cannot rule out is then scored alone, which is many times
// slower than in a tile. How many those are depends on the data, and so is measured.
#pragma once

#include <span>
#include <vector>

#include "lakevec/ann/ivf/list_cache.h"
#include "lakevec/ann/scan/centroid_index.h"

namespace lakevec {

// False for an index whose shape alone settles the matter.
bool SignsMayPay(const IndexFacts& index);

// `lists` holds signs, and list_of[i] is the list of ordinal i. The queries are in the model's
// space, and neighbors[i] has the exact nearest rows of query i. Only a sample of lists is loaded.
bool SignsPay(Context& context, const CentroidIndex& centroids, const ListCache& lists,
              std::span<const uint32_t> list_of, Matrix queries,
              std::span<const std::vector<Candidate>> neighbors);

}  // namespace lakevec
