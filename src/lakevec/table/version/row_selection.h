#pragma once

#include "lakevec/filter/filter.h"
#include "lakevec/table/version/bucket.h"

namespace lakevec {

// False only if no row of the bucket's partition can pass.
bool PartitionMayMatch(const Bucket& bucket, const Filter& filter);

// What a file's statistics say of each column. Throws if they do not decode.
std::vector<Bounds> FileBounds(const Bucket& bucket, const DataFileMeta& file);

// The bucket's visible tree, hiding also the rows that fail `filter`. Files that their statistics
// rule out are not read. They stay in the tree, so that payloads still cover it.
LsmTree SelectRows(Context& context, const Bucket& bucket, const Filter& filter);

}  // namespace lakevec
