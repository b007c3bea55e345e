// A file whose every read is verified, without reading all of it. Its contents are followed by a
// little-endian CRC-32 for each block of kCheckedBlockBytes. Whoever names the file keeps its Seal.
#pragma once

#include <memory>
#include <string>

#include "lakevec/io/file_system.h"

namespace lakevec {

inline constexpr size_t kCheckedBlockBytes = 16 << 10;

struct FileSeal {
  uint64_t bytes = 0;     // Of the contents.
  uint32_t checksum = 0;  // The CRC-32 of the blocks' checksums.

  uint64_t file_bytes() const;
};

class CheckedSink final : public ByteSink {
 public:
  explicit CheckedSink(std::unique_ptr<ByteSink> file) : file_(std::move(file)) {}

  void Append(std::string_view bytes) override;
  void Finish() override;
  // Valid after Finish.
  FileSeal seal() const;

 private:
  void EndBlock();

  std::unique_ptr<ByteSink> file_;
  uint64_t bytes_ = 0;
  uint32_t block_checksum_ = 0;
  std::string checksums_;
};

// The contents alone. Opening or reading them throws kCorrupt if they are not as they were written.
std::shared_ptr<const ByteSource> OpenChecked(FileSystem& files, const std::string& path,
                                              FileSeal seal);

}  // namespace lakevec
