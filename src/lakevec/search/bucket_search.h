// The second step: one split offers its best rows to the queries' shortlists. Deleted and filtered
// rows are passed over before they can take a place. All splits share the shortlists, which is the
// merge, and lets one without such rows start from the bounds that the others have reached.
#pragma once

#include "lakevec/ann/core/shortlists.h"
#include "lakevec/search/explanation.h"
#include "lakevec/search/plan.h"
#include "lakevec/search/request.h"

namespace lakevec {

struct BucketQuery {
  Matrix queries;  // Normalized for cosine.
  size_t k;
  const SearchRequest& request;  // Resolved. Only its width and whether it reranks are used.
  Explanation* explanation;      // May be null.
};

void SearchBucket(Context& context, const SearchPlan& plan, const BucketSplit& split,
                  const BucketQuery& query, Shortlists& shortlists);

// Loads at once what SearchBucket would first read from remote storage, level by level.
void PrefetchBucket(Context& context, const SearchPlan& plan, const BucketSplit& split,
                    const BucketQuery& query, Shortlists& shortlists);

}  // namespace lakevec
