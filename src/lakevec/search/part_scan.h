// Exact search over data files, for rows that no index covers or where a scan is cheaper.
#pragma once

#include "lakevec/ann/core/shortlists.h"
#include "lakevec/search/plan.h"

namespace lakevec {

// Offers every live row of some parts, with its exact distance. For cosine the queries must be
// normalized.
void ScanParts(Context& context, const SearchPlan& plan, PartRange parts, Matrix queries,
               Shortlists& out);

// The same for only these live rows, which are ascending.
void ScanRows(Context& context, const SearchPlan& plan, std::span<const uint32_t> rows,
              Matrix queries, Shortlists& out);

// Loads what ScanParts would first read from remote storage.
void PrefetchParts(Context& context, const SearchPlan& plan, PartRange parts);

}  // namespace lakevec
