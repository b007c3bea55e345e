// A merge can fail, as when a sum overflows its type. Once such versions are committed, every read
// or write that meets them would fail too, so a write tries the merge before it commits.
#pragma once

#include "lakevec/table/version/bucket.h"

namespace lakevec {

// Merges each key of the bucket's runs from `first_run` on with all its older versions, and throws
// kInvalidArgument if one has no result that could be stored. It writes nothing, and it reads
// nothing if the table's merges cannot fail.
void CheckMerges(Context& context, const Bucket& bucket, size_t first_run);

}  // namespace lakevec
