#pragma once

#include <memory>

#include "lakevec/table/files/new_files.h"
#include "lakevec/table/version/bucket.h"

namespace lakevec {

// Saves a long compaction from the small writes that overtook it. It made `after` of `before`, and
// the bucket has since become `now`. Returns `now` with the compaction's files and payloads in it,
// and with those of their rows hidden that have changed meanwhile; or null if it must be redone.
// The cost follows those rows. `new_files` are the compaction's.
std::shared_ptr<const Bucket> Rebase(Context& context, const Bucket& before, const Bucket& after,
                                     const Bucket& now, NewFiles& new_files);

}  // namespace lakevec
