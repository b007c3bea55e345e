// Lifts a bucket's level-0 files into its sorted levels.
//
// Levels merge by size: the new rows absorb the next older level unless that is larger than what
// has been gathered so far by more than compaction.size-ratio percent. Where keys must be unique
// above level 0, older versions elsewhere are marked in deletion vectors. When nothing has to be
// merged, the files move up as they are.
#pragma once

#include <memory>

#include "lakevec/table/files/new_files.h"
#include "lakevec/table/version/bucket.h"

namespace lakevec {

enum class Effort {
  kPublish,  // What a write needs.
  kRepair,   // Also makes the index cover every file.
  kReindex,  // Also replaces every payload, for a new definition of the index.
  kFull,     // As kRepair, and also merges everything into one level.
};

// Writes the files of the compacted bucket, and returns it. It is the same if nothing needs doing.
std::shared_ptr<const Bucket> CompactBucket(Context& context,
                                            const std::shared_ptr<const Bucket>& bucket,
                                            Effort effort, NewFiles& new_files);

// Writes the deletion vectors of `parts` as one file, and puts it in place of any other in
// `index_files`. files[i] is the entry of parts[i].
void ReplaceDeletionFile(const Bucket& bucket, std::span<const ManifestEntry> files,
                         std::span<const Part> parts, NewFiles& new_files,
                         std::vector<IndexFileMeta>& index_files);

}  // namespace lakevec
