// A Parquet or an ORC file, as named columns that are cut into chunks. An ORC stripe counts as a
// row group.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lakevec/base/byte_source.h"
#include "lakevec/columns/columns.h"
#include "lakevec/table/parquet/column_pages.h"
#include "lakevec/table/parquet/vector_pages.h"

namespace lakevec {

// An estimate of what a parsed footer takes for each column of each row group.
inline constexpr size_t kFooterBytesPerChunk = 1024;

// Thread-safe.
class ColumnarFile {
 public:
  virtual ~ColumnarFile() = default;

  // Returns the row count of each row group.
  virtual std::vector<int64_t> GroupSizes() const = 0;
  // Returns a column's chunks, in order. Row groups without rows have none.
  virtual std::vector<ChunkExtent> Chunks(const std::string& column) const = 0;
  // Reads one chunk of a column, in the Arrow type that the format's reader chooses, except that
  // INT96 becomes a wide timestamp.
  virtual Column Read(const std::string& column, const ChunkExtent& chunk) const = 0;
  // `dim` is 0 for an ARRAY.
  virtual std::unique_ptr<VectorPages> OpenVectors(const std::string& column, size_t dim) const = 0;
};

// The format follows from the name's extension, as in Paimon.
std::unique_ptr<ColumnarFile> OpenColumnarFile(std::shared_ptr<const ByteSource> source);

}  // namespace lakevec
