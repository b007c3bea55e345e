// The changelog of changelog-producer=lookup, which whoever publishes level 0 owes to streams. For
// each key that has a level-0 row, it compares the key's published row before and after:
//
//   absent, present    +I with the new row
//   present, absent    -D with the old row
//   present, present   -U with the old row, and then +U with the new one
//
// Both rows are read from data files and no merge is repeated, so a stream cannot disagree with the
// table. The functions return the files that they wrote, and none under any other producer.
#pragma once

#include <vector>

#include "lakevec/table/files/new_files.h"
#include "lakevec/table/version/bucket.h"

namespace lakevec {

// For a compaction that turned `before` into `after`.
std::vector<ManifestEntry> WriteLookupChangelog(Context& context, const Bucket& before,
                                                const Bucket& after, NewFiles& new_files);

// For a replay (recovery.h) that compacted `replayed` into `after`, to take the place of `before`.
// Streams have seen most of the replayed rows already, so a row that stays the same is left out.
std::vector<ManifestEntry> WriteReplayChangelog(Context& context, const Bucket& replayed,
                                                const Bucket& before, const Bucket& after,
                                                NewFiles& new_files);

}  // namespace lakevec
