// Applies a filter to a bucket in three steps: by its partition's values, by each file's
// statistics, and then by its value indexes or row by row. Rows that fail are hidden, not removed.
#pragma once

#include "lakevec/filter/filter.h"
#include "lakevec/table/files/lsm_tree.h"
#include "lakevec/table/version/bucket_layout.h"

namespace lakevec {

// False only if no row of the bucket's partition can pass.
bool PartitionMayMatch(const BucketLayout& bucket, const Filter& filter);

// Returns bounds of a column's values in one of the bucket's parts, from the statistics of its
// file. Statistics that do not decode give none.
Bounds PartBounds(const BucketLayout& bucket, size_t part, size_t column);

// Returns `tree`, the bucket's visible rows, hiding also the rows that fail `filter`. Files that
// their statistics rule out are not read. They stay in the tree, so that payloads still cover it.
LsmTree SelectRows(Context& context, const BucketLayout& bucket, LsmTree tree,
                   const Filter& filter);
// The same for any tree, and so without statistics.
LsmTree SelectRows(Context& context, LsmTree tree, const Predicate& predicate);

}  // namespace lakevec
