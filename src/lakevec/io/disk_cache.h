// A cache of blocks of remote files in a local folder, which processes may share. Each block is one
// file that also holds the block's key and a checksum, so a damaged, torn or missing file is only a
// cache miss. The least recently used blocks are evicted first. Thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "lakevec/base/byte_source.h"

namespace lakevec {

struct DiskCacheSettings {
  std::string folder;                  // Empty for no cache.
  uint64_t size = uint64_t{10} << 30;  // In bytes.
};

// Sets the cache of the whole process, also for files that are already open. Throws if the folder
// cannot be written.
void SetDiskCache(DiskCacheSettings settings);
DiskCacheSettings GetDiskCache();

// Returns a source that reads `file` through the cache. `file` must never change. `origin`, such as
// the endpoint, is part of each block's key, so that equal names in different stores do not
// collide.
std::shared_ptr<const ByteSource> ThroughDiskCache(const std::shared_ptr<const ByteSource>& file,
                                                   const std::string& origin);

}  // namespace lakevec
