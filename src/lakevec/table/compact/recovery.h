// Undoes the two kinds of harm that another engine can do to an owned table: a lost commit
// (lineage.h), and a compaction beside lakevec's. Both are mended by replay. A bucket is taken as
// it was at the last sound snapshot, given the files that were written since in the order of their
// commits, and compacted again. The result does not depend on how late the harm is found, or on how
// often it is mended.
#pragma once

#include <cstdint>

#include "lakevec/table/commit/write_turn.h"

namespace lakevec {

enum class Lookback {
  // Only the last few snapshots, cheap enough for each write. Misses only rare, long pauses of a
  // rival.
  kRecent,
  kAll,  // Every retained snapshot.
};

// Puts back the changes of lost commits, and returns their number.
int64_t RecoverLostCommits(Context& context, WriteTurn& turn, Lookback lookback);

// Undoes `compaction` and any later one by another engine, and keeps every row written since.
// Returns false, having done nothing, if the snapshot before it has expired.
bool UndoRivalCompactions(Context& context, WriteTurn& turn, const Snapshot& compaction);

}  // namespace lakevec
