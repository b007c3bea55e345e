// Runs one compaction of a bucket, which lifts its level-0 files into the sorted levels.
//
// Where keys must be unique above level 0, the older version of each new key is first marked in a
// deletion vector. Then picker.h chooses the levels that merge with level 0. If nothing has to be
// merged, the level-0 files move up as they are. Last, index_upkeep.h builds the changed payloads.
#pragma once

#include <memory>

#include "lakevec/table/compact/picker.h"
#include "lakevec/table/files/new_files.h"
#include "lakevec/table/version/bucket.h"

namespace lakevec {

// Which merges a compaction makes. The size of a merge is its bytes, and a fixed amount for each
// row, so it is about in proportion to its time.
struct MergeScope {
  size_t most_size = SIZE_MAX;  // But a few times the rows of level 0 may always be merged.
  bool only_piles = false;      // See PickerOptions.
  // Training a model takes several times as long as the rest of a small write. So with this set,
  // a few new rows are not merged into a level that needs one, unless the whole bucket is small.
  bool avoids_training = false;
};

// Whether Effort::kMerge would change the bucket, whose level 0 does not count.
bool IsMergeDue(Context& context, const Bucket& bucket, MergeScope sizes);

// Writes the compacted bucket's files, and returns that bucket, or `bucket` if nothing changes.
std::shared_ptr<const Bucket> CompactBucket(Context& context,
                                            const std::shared_ptr<const Bucket>& bucket,
                                            Effort effort, NewFiles& new_files,
                                            MergeScope sizes = {});

// Writes the deletion vectors of `parts` as one file, and puts it in place of any other in
// `index_files`. files[i] is the entry of parts[i].
void ReplaceDeletionFile(Context& context, const Bucket& bucket,
                         std::span<const ManifestEntry> files, std::span<const Part> parts,
                         NewFiles& new_files, std::vector<IndexFileMeta>& index_files);

}  // namespace lakevec
