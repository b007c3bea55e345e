// The file that holds all of a bucket's deletion vectors: a version byte, and then for each data
// file a size, a magic number, a Roaring bitmap of row positions and a CRC-32.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lakevec/base/bitmap.h"
#include "lakevec/base/byte_source.h"
#include "lakevec/format/manifest.h"

namespace lakevec {

// Writes the 32-bit form, the one that every engine reads.
class DeletionFileWriter {
 public:
  void Add(const std::string& data_file, const Bitmap& deleted);

  const std::string& bytes() const { return bytes_; }
  const std::vector<DeletionRange>& ranges() const { return ranges_; }

 private:
  std::string bytes_ = "\x01";
  std::vector<DeletionRange> ranges_;
};

// Reads a deletion vector in the 32-bit or the 64-bit form, for a data file of `rows` rows. A set
// bit is a deleted row.
Bitmap ReadDeletionVector(const ByteSource& file, const DeletionRange& range, size_t rows);

}  // namespace lakevec
