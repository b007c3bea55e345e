// Keeps blocks of remote files in a local folder, which processes may share. A block is a file with
// its own name and a checksum in it, so one that is damaged, torn or gone is only a miss. The least
// recently used go first.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "lakevec/base/byte_source.h"

namespace lakevec {

struct DiskCacheSettings {
  std::string folder;  // Empty for no cache.
  uint64_t size = uint64_t{10} << 30;
};

// For the whole process, and for open files too. Throws if the folder cannot be written.
void SetDiskCache(DiskCacheSettings settings);
DiskCacheSettings GetDiskCache();

// `file` must never change. `origin` tells it from files of the same name elsewhere.
std::shared_ptr<const ByteSource> ThroughDiskCache(const std::shared_ptr<const ByteSource>& file,
                                                   const std::string& origin);

}  // namespace lakevec
