// One column of a data file, as chunks that are decoded on first use and cached one by one. Each
// column is cut in its own way (see ChunkExtent), so a row of long text costs a few pages, and not
// its row group. All of it is thread-safe.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "lakevec/base/context.h"
#include "lakevec/columns/columns.h"
#include "lakevec/table/parquet/column_pages.h"

namespace lakevec {

// Whether a decoded chunk is likely to be needed again.
enum class Reuse { kLikely, kNo };

// The chunks of a stored column, and their places in the cache.
class ColumnChunks {
 public:
  using Decoder = std::function<Column(Context&, const ChunkExtent&)>;

  ColumnChunks(std::vector<ChunkExtent> extents, Decoder decode);
  // A column that no file stores.
  static std::shared_ptr<ColumnChunks> Nulls(const DataType& type, uint32_t rows);

  size_t MemoryBytes() const;

 private:
  friend class FileColumn;
  struct Decoded;

  std::vector<ChunkExtent> extents_;
  Decoder decode_;
  std::vector<uint32_t> starts_ = {0};  // Each chunk's first row, and then the row count.
  std::vector<Cached<Decoded>> decoded_;
};

// A range of rows of a stored column, numbered from 0. Its DataFile must outlive it.
class FileColumn {
 public:
  FileColumn(std::shared_ptr<const ColumnChunks> chunks, uint32_t first, uint32_t rows)
      : chunks_(std::move(chunks)), first_(first), rows_(rows) {}

  FileColumn Slice(uint32_t first, uint32_t rows) const { return {chunks_, first_ + first, rows}; }

  // Chunks are numbered as in the stored column. Those outside the range are empty.
  size_t chunks() const { return chunks_->extents_.size(); }
  size_t ChunkOf(uint32_t row) const {
    return std::ranges::upper_bound(chunks_->starts_, first_ + row) - chunks_->starts_.begin() - 1;
  }
  uint32_t Begin(size_t chunk) const {
    return std::clamp(chunks_->starts_[chunk], first_, first_ + rows_) - first_;
  }
  uint32_t End(size_t chunk) const { return Begin(chunk + 1); }
  // The whole stored chunk, which may reach outside the range.
  const ChunkExtent& Extent(size_t chunk) const { return chunks_->extents_[chunk]; }
  bool IsCached(size_t chunk) const { return chunks_->decoded_[chunk].is_loaded(); }

  // Returns the rows from `begin` to `end`, which must lie in one chunk. If they are only a part of
  // it, the chunk is cached whatever `reuse` says, since the rest is about to be read too.
  Column Read(Context& context, uint32_t begin, uint32_t end, Reuse reuse) const;

 private:
  std::shared_ptr<const ColumnChunks> chunks_;
  uint32_t first_;
  uint32_t rows_;
};

}  // namespace lakevec
