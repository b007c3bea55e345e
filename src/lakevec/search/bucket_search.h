// One shard offers its best rows to the queries' shortlists. Indexed levels offer estimated
// distances, and other files exact ones. Hidden rows never take a place, so the stopping rule
// (ann/core/stopping_rule.h) makes up for them without knowing of them.
//
// A shard's levels are searched largest first, into lists of the shard's own, so each level is
// judged against the hits of those before it. Only then do its rows enter the lists that all shards
// share. A shard's search therefore does not depend on which other shards a worker has.
#pragma once

#include "lakevec/ann/core/shortlists.h"
#include "lakevec/search/explanation.h"
#include "lakevec/search/plan.h"
#include "lakevec/search/request.h"
#include "lakevec/search/screen.h"

namespace lakevec {

struct BucketQuery {
  Matrix queries;  // Normalized for cosine.
  size_t k;
  const SearchRequest& request;  // Resolved.
  Explanation* explanation;      // May be null.
  // If this is not empty, the shard sets the element of each query to which it offers only exact
  // distances, although it has an index.
  std::span<uint8_t> is_reranked;
  ExcludedRows excluded;
};

void SearchBucket(Context& context, const SearchPlan& plan, const ShardPlan& shard,
                  const BucketQuery& query, Shortlists& shortlists);

// Fetches from remote storage, all at once, what SearchBucket would read first, level by level.
void PrefetchBucket(Context& context, const SearchPlan& plan, const ShardPlan& shard,
                    const BucketQuery& query, Shortlists& shortlists);

}  // namespace lakevec
