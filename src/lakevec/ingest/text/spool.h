// Gives random access to input that comes from a pipe or is compressed, by copying it to an
// unlinked temporary file under TMPDIR. Memory use therefore does not grow with the input.
#pragma once

#include <memory>
#include <string>

#include "lakevec/base/byte_source.h"

namespace lakevec {

using ByteSourcePtr = std::shared_ptr<const ByteSource>;

// A temporary file that is written once and then read. It is unlinked at creation, so a crash
// leaves nothing behind.
class Spool {
 public:
  Spool();

  void Append(std::string_view bytes) const;
  ByteSourcePtr Finish() const;

 private:
  int file_;
  std::shared_ptr<void> closer_;
};

// Reads a pipe or a device to its end. "-" is standard input.
ByteSourcePtr SpoolPipe(const std::string& path);

// Unpacks gzip, zstd or bzip2, recognised by its magic bytes. Returns any other `source` as it is.
ByteSourcePtr Decompressed(const ByteSourcePtr& source);

}  // namespace lakevec
