#include "lakevec/table/files/file_column.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/memory_pool.h>

#include "lakevec/columns/arrow_types.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {

struct ColumnChunks::Decoded {
  // The column is copied to the C heap. A decoder's buffers grow by doubling, and Arrow's allocator
  // rounds sizes up and keeps huge pages, so a full cache would take up to twice what it counts.
  explicit Decoded(const Column& decoded)
      : column(Unwrap(arrow::Concatenate({decoded}, arrow::system_memory_pool()))) {}
  // While chunks are evicted, memory is short. Arrow's allocator holds what decoding and other work
  // have freed until its next use, so that is returned to the system every kBytesWorthReleasing.
  ~Decoded() {
    constexpr size_t kBytesWorthReleasing = 16 << 20;
    thread_local size_t freed = 0;
    freed += bytes;
    if (freed < kBytesWorthReleasing) return;
    freed = 0;
    arrow::default_memory_pool()->ReleaseUnused();
  }
  Decoded(const Decoded&) = delete;
  Decoded& operator=(const Decoded&) = delete;

  size_t MemoryBytes() const {
    constexpr size_t kArrayObjectBytes = 768;
    return bytes + bytes / 6 + kArrayObjectBytes;  // The sixth is for the holes that chunks leave.
  }

  Column column;
  const size_t bytes = lakevec::MemoryBytes(column);
};

ColumnChunks::ColumnChunks(std::vector<ChunkExtent> extents, Decoder decode)
    : extents_(std::move(extents)), decode_(std::move(decode)), decoded_(extents_.size()) {
  for (const ChunkExtent& extent : extents_) starts_.push_back(starts_.back() + extent.rows);
}

std::shared_ptr<ColumnChunks> ColumnChunks::Nulls(const DataType& type, uint32_t rows) {
  constexpr uint32_t kChunkRows = 8192;
  std::vector<ChunkExtent> extents;
  for (size_t first = 0; first < rows; first += kChunkRows) {
    const uint32_t count = std::min<size_t>(kChunkRows, rows - first);
    extents.push_back({.rows = count, .bytes = count * sizeof(int64_t)});
  }
  return std::make_shared<ColumnChunks>(
      std::move(extents), [type = ToArrowType(type)](Context&, const ChunkExtent& chunk) {
        return Unwrap(arrow::MakeArrayOfNull(type, chunk.rows));
      });
}

size_t ColumnChunks::MemoryBytes() const {
  return extents_.size() * (sizeof(ChunkExtent) + sizeof(uint32_t) + sizeof(Cached<Decoded>));
}

Column FileColumn::Read(Context& context, uint32_t begin, uint32_t end, Reuse reuse) const {
  const size_t chunk = ChunkOf(begin);
  const auto decode = [&] { return chunks_->decode_(context, Extent(chunk)); };
  const bool is_whole = end - begin == Extent(chunk).rows;
  if (is_whole && reuse == Reuse::kNo && !IsCached(chunk)) return decode();
  const auto decoded = chunks_->decoded_[chunk].Get(
      context.memory(), [&] { return std::make_shared<ColumnChunks::Decoded>(decode()); });
  if (is_whole) return decoded->column;
  return decoded->column->Slice(first_ + begin - chunks_->starts_[chunk], end - begin);
}

}  // namespace lakevec
