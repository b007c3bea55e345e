// The second step: one split offers its best rows to the queries' shortlists. Deleted and filtered
// rows are passed over before they can take a place. All splits share the shortlists, which is the
// merge, and lets each start from the bounds that the others have reached.
#pragma once

#include "lakevec/ann/shortlists.h"
#include "lakevec/search/plan.h"
#include "lakevec/search/request.h"

namespace lakevec {

// For cosine the queries must be normalized. Of the request, only the width is used.
void SearchBucket(Context& context, const SearchPlan& plan, const BucketSplit& split,
                  Matrix queries, size_t k, const SearchRequest& request, Shortlists& shortlists);

}  // namespace lakevec
