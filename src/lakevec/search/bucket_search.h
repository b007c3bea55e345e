// One shard offers its best rows to the queries' shortlists. Indexed levels offer estimated
// distances, and other files exact ones. Hidden rows are rejected before they can take a place, and
// policy.h decides how far to search to make up for them.
//
// All shards share the shortlists, which is the merge. A shard that needs only one round offers to
// them directly, and so skips rows that earlier shards have already beaten. That saves time but
// changes no result. Any other shard collects a round apart, since it may have to discard it.
#pragma once

#include "lakevec/ann/core/shortlists.h"
#include "lakevec/search/explanation.h"
#include "lakevec/search/plan.h"
#include "lakevec/search/request.h"

namespace lakevec {

struct BucketQuery {
  Matrix queries;  // Normalized for cosine.
  size_t k;
  const SearchRequest& request;  // Resolved. Only its recall, nprobe and refine are used.
  Explanation* explanation;      // May be null.
};

void SearchBucket(Context& context, const SearchPlan& plan, const ShardPlan& shard,
                  const BucketQuery& query, Shortlists& shortlists);

// Fetches from remote storage, all at once, what SearchBucket would read first, level by level.
void PrefetchBucket(Context& context, const SearchPlan& plan, const ShardPlan& shard,
                    const BucketQuery& query, Shortlists& shortlists);

}  // namespace lakevec
