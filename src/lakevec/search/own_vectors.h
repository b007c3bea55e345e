// A table's own vectors, as queries.
#pragma once

#include <functional>
#include <span>

#include "lakevec/search/nearest.h"

namespace lakevec {

// Calls visit(rows, vectors) for batches of every `step`-th live row of a plan that can be a hit.
void ForEachOwnVector(Context& context, const SearchPlan& plan, size_t step,
                      const std::function<void(std::span<const RowRef>, Matrix)>& visit);

}  // namespace lakevec
