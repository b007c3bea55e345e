// Searches a batch of queries in waves. In each wave, every query that has not stopped probes some
// more of its lists. It then either stops, or forecasts the width at which it will be able to, and
// asks for those lists in the next wave. A query's waves depend on nothing but its own results.
#pragma once

#include "lakevec/ann/core/index.h"
#include "lakevec/ann/ivf/list_cache.h"
#include "lakevec/ann/scan/centroid_index.h"

namespace lakevec {

// An exact scan of one row takes about as long as scanning this many rows of a list.
inline constexpr size_t kListRowsPerExactRow = 4;

// As Index::Search, with `queries` in the model's space.
SearchOutcome SearchInWaves(Context& context, const CentroidIndex& centroids,
                            const ListCache& lists, Matrix queries, const IndexSearch& search,
                            Shortlists& out);

}  // namespace lakevec
