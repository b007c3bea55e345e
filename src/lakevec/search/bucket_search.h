// The second step of a search: one shard offers its best rows to the queries' shortlists. Indexed
// levels offer estimated distances, and other files exact ones. Deleted and filtered rows are
// rejected before they can take a place, and policy.h decides how far to search to make up for
// them.
//
// All shards share the shortlists. That is the merge, and it lets a shard with no rejected rows
// start from the distance bounds that earlier shards have reached.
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
