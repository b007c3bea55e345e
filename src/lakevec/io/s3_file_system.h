#pragma once

#include "lakevec/io/file_system.h"

namespace lakevec {

// Commits rest on conditional puts, so before its first write to a bucket it tests that the store
// keeps to them, and throws kUnsupported if not.
std::shared_ptr<FileSystem> S3FileSystem(const StorageOptions& options);

}  // namespace lakevec
