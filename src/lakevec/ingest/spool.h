// Makes a user's bytes addressable: what comes from a pipe, is compressed, or is text in another
// encoding goes through a nameless file under TMPDIR, so that memory does not grow with it.
#pragma once

#include <memory>
#include <string>

#include "lakevec/base/byte_source.h"
#include "lakevec/ingest/read_options.h"

namespace lakevec {

using Source = std::shared_ptr<const ByteSource>;

// A nameless file under TMPDIR, which is written once and then read.
class Spool {
 public:
  Spool();

  void Append(std::string_view bytes) const;
  Source Finish() const;

 private:
  int file_;
  std::shared_ptr<void> closer_;
};

// Reads a pipe or a device to its end. "-" is standard input.
Source SpoolPipe(const std::string& path);

// `source` itself unless it is gzip, zstd or bzip2.
Source Decompressed(const Source& source);

// Local, and valid UTF-8, though perhaps behind a byte-order mark.
Source AsUtf8(const Source& source, const ReadOptions& options);

}  // namespace lakevec
