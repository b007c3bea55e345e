#pragma once

#include "lakevec/ann/core/shortlists.h"
#include "lakevec/search/plan.h"

namespace lakevec {

// Offers every live row of some parts, with its exact distance. For cosine the queries must be
// normalized.
void ScanParts(Context& context, const SearchPlan& plan, PartRange parts, Matrix queries,
               Shortlists& out);

// Loads what such a scan would first read from remote storage.
void PrefetchParts(Context& context, const SearchPlan& plan, PartRange parts);

}  // namespace lakevec
