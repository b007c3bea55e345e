// Keeps the vector index in step with compaction. Java requires one payload (index file) for each
// level above 0, so a level whose files change gets a new payload.
#pragma once

#include <memory>

#include "lakevec/table/files/new_files.h"
#include "lakevec/table/version/bucket.h"

namespace lakevec {

// Which levels without a payload get one.
enum class IndexScope {
  // Only changed levels, so a small write stays small even if others lack payloads.
  kChangedLevels,
  // The same, for a merge whose output is soon merged again. If that is a small share of the
  // bucket, it is not calibrated, and searches of it err towards more work.
  kShortLivedLevel,
  kAllLevels,  // All levels. Payloads that cannot be opened are replaced too.
  kAfresh,     // All levels. Every payload is replaced, unless it is among `new_files`.
};

// Returns `after`, a compaction's result, with stale payloads dropped and missing ones built. A
// new level inherits the model of the largest level of `before` that went into it; `survivors` is
// the tree of `before`, hiding every row that the compaction changed or dropped.
std::shared_ptr<const Bucket> UpdateIndex(Context& context, const Bucket& before,
                                          const LsmTree& survivors,
                                          const std::shared_ptr<const Bucket>& after,
                                          IndexScope scope, NewFiles& new_files);

}  // namespace lakevec
