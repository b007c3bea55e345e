// Reads a table's own vectors for use as queries, to measure recall and to find duplicates.
#pragma once

#include <functional>
#include <span>

#include "lakevec/search/nearest.h"

namespace lakevec {

// Calls visit(rows, vectors) with batches of every `step`-th live row of `plan`, skipping rows
// whose vector is null or unusable.
void ForEachOwnVector(Context& context, const SearchPlan& plan, size_t step,
                      const std::function<void(std::span<const RowRef>, Matrix)>& visit);

}  // namespace lakevec
