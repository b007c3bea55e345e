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

  int descriptor() const { return file_; }

 private:
  int file_;
  std::shared_ptr<void> closer_;
};

// Copies `pieces`, which could be computed again, end to end to a mapped temporary file, where the
// system caches them outside the memory limit. The file's space is freed once all the results that
// share it are destroyed.
//
// Empty if TMPDIR is itself in memory or is running out of space, or if the process has already
// spilled as much as the disk cache's size (disk_cache.h). Thread-safe.
std::optional<Blob> TrySpill(std::initializer_list<std::string_view> pieces);

}  // namespace lakevec
