// Makes the writers on one machine take turns to commit. Commits are safe without it, as on S3. It
// only spares processes the work of losing races, and keeps a quick writer from starving a slow
// one. So a writer that waits in vain, perhaps for a stopped process, goes ahead without it.
#pragma once

#include <memory>

#include "lakevec/table/version/store.h"

namespace lakevec {

// Returns null if the storage has no locks, or if the table has not advanced for two seconds of
// waiting. The lock is held until the result is destroyed, or the process dies.
std::unique_ptr<FolderLock> TakeCommitLock(Context& context, const Store& store);

}  // namespace lakevec
