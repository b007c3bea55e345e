// Temporary files, for what is too large for memory. They lie under TMPDIR, and are unlinked at
// creation, so a crash leaves nothing behind.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "lakevec/base/byte_source.h"

namespace lakevec {

using ByteSourcePtr = std::shared_ptr<const ByteSource>;

// A temporary file that is written once and then read.
class Spool {
 public:
  Spool();

  void Append(std::string_view bytes) const;
  ByteSourcePtr Finish() const;
  // Copies some of what has been appended.
  Blob Read(ByteRange range) const;

  int descriptor() const { return file_; }

 private:
  int file_;
  std::shared_ptr<void> closer_;
};

// Whether work that could do without it may put `bytes` under TMPDIR. It may not if TMPDIR is
// itself in memory or is running out of space, or if the bytes, with those that TrySpill holds,
// exceed the disk cache's size (disk_cache.h).
bool MaySpill(uint64_t bytes);

// Copies `pieces`, which could be computed again, end to end to a mapped temporary file, where the
// system caches them outside the memory limit. The file's space is freed once all the results that
// share it are destroyed.
//
// Empty unless MaySpill allows it. Thread-safe.
std::optional<Blob> TrySpill(std::initializer_list<std::string_view> pieces);

}  // namespace lakevec
