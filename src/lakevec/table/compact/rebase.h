// Carries a long compaction over the small writes that overtook it, so that it need not be redone.
// Its files are kept, and deletion vectors hide the rows that those writes changed.
#pragma once

#include <memory>

#include "lakevec/table/files/new_files.h"
#include "lakevec/table/version/bucket.h"

namespace lakevec {

// The compaction turned `before` into `after`, writing `new_files`, and the bucket has since become
// `now`. Returns `now` with the compaction's files and payloads in place of its inputs, or null if
// the compaction must be redone. The cost grows with the number of rows changed meanwhile.
std::shared_ptr<const Bucket> Rebase(Context& context, const Bucket& before, const Bucket& after,
                                     const Bucket& now, NewFiles& new_files);

// A write takes the level below the newest, so those that overtake a merge leave free levels above
// them that no later write could use. This moves each level up next to the one before it, with its
// payload. No file is written.
std::shared_ptr<const Bucket> CloseLevelGaps(const std::shared_ptr<const Bucket>& bucket);

}  // namespace lakevec
