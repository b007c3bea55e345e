// Keeps one payload for each level, as Java requires.
#pragma once

#include <memory>

#include "lakevec/table/files/new_files.h"
#include "lakevec/table/version/bucket.h"

namespace lakevec {

// Which levels without a payload get one.
enum class IndexScope {
  kChangedLevels,  // So that a small write stays small, whatever another engine left undone.
  kAllLevels,      // This also replaces payloads that cannot be opened.
  kAfresh,         // This keeps only the payloads that are among the new files.
};

// Returns `after`, a compaction's result, with stale payloads dropped and missing ones built. A
// new level inherits the model of the largest level of `before` that went into it; `survivors` is
// the tree of `before`, hiding every row that the compaction changed or dropped.
std::shared_ptr<const Bucket> UpdateIndex(Context& context, const Bucket& before,
                                          const LsmTree& survivors,
                                          const std::shared_ptr<const Bucket>& after,
                                          IndexScope scope, NewFiles& new_files);

}  // namespace lakevec
