// Rolls a table's rows back to an earlier snapshot, by a new commit that reuses the old files.
#pragma once

#include "lakevec/table/write/writer.h"

namespace lakevec {

// Commits a snapshot with the rows that a reader saw at `at`. The columns stay as they are now, and
// the history is kept, so a restore can itself be undone. Counts the rows restored.
//
// If the latest snapshot lacks files, the new one starts the history afresh: see damage.h. Such a
// table may open only at a point in time, so a pinned handle can restore its own state.
WriteResult Restore(Context& context, const WriteTarget& target, const PointInTime& at);

}  // namespace lakevec
