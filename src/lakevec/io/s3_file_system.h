// The FileSystem for S3 and compatible object stores. Thread-safe.
#pragma once

#include "lakevec/io/file_system.h"

namespace lakevec {

// Commits rely on conditional puts (If-None-Match). Before it first creates a file in a bucket, the
// file system tests that the store honours them, and throws kUnsupported if not.
std::shared_ptr<FileSystem> S3FileSystem(const StorageOptions& options);

}  // namespace lakevec
