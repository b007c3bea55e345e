// Remote storage whose credentials expire, as those of a catalog's data token do. The first call
// that finds them due renews them, so there is no thread. Files that are open for reading carry on
// under the new credentials. A file that is being written keeps those that it began with.
#pragma once

#include <functional>
#include <memory>

#include "lakevec/io/file_system.h"

namespace lakevec {

struct StorageLease {
  std::shared_ptr<FileSystem> files;
  int64_t expires_millis = 0;
};

// Calls `acquire` now, and again when an hour of the lease is left, or half of a shorter one. If
// that fails, the old lease serves until it expires. Any thread may call `acquire`.
std::shared_ptr<FileSystem> RenewedStorage(std::function<StorageLease()> acquire);

}  // namespace lakevec
