#include "lakevec/table/files/row_sizes.h"

#include <algorithm>
#include <map>

#include "lakevec/base/bytes.h"

namespace lakevec {

RowSizes::RowSizes(Context& context, const Definition& definition, std::span<const Part> parts,
                   std::span<const size_t> columns)
    : context_(context), parts_(parts), stretches_(parts.size()) {
  for (const size_t column : columns) {
    const DataType& type = definition.stored[column].type;
    if (type.is_float_vector()) {
      fixed_bytes_ += type.size * sizeof(float);
    } else if (!type.is_blob()) {
      chunked_columns_.push_back(column);
    }
  }
}

RowSizes::RowSizes(Context& context, const Definition& definition, std::span<const Part> parts)
    : RowSizes(context, definition, parts, FirstColumns(definition.stored.size())) {}

std::vector<RowSizes::Stretch> RowSizes::Measure(const DataFile& file) const {
  struct Change {
    int64_t row_bytes = 0;
    int64_t chunk_bytes = 0;
  };
  std::map<uint32_t, Change> changes = {{0, {}}, {file.rows(), {}}};  // By row.
  for (const size_t number : chunked_columns_) {
    const FileColumn column = file.Chunks(context_, number);
    Change last;
    for (uint32_t row = 0; row < file.rows(); row = column.End(column.ChunkOf(row))) {
      const ChunkExtent& chunk = column.Extent(column.ChunkOf(row));
      const Change next{static_cast<int64_t>(CeilDiv(chunk.bytes, chunk.rows)),
                        static_cast<int64_t>(chunk.bytes)};
      Change& change = changes[row];
      change.row_bytes += next.row_bytes - last.row_bytes;
      change.chunk_bytes += next.chunk_bytes - last.chunk_bytes;
      last = next;
    }
  }
  std::vector<Stretch> stretches;
  Stretch stretch{0, fixed_bytes_, 0};
  for (const auto& [row, change] : changes) {
    stretch.end = row;
    if (row > 0) stretches.push_back(stretch);
    stretch.row_bytes += change.row_bytes;
    stretch.chunk_bytes += change.chunk_bytes;
  }
  return stretches;
}

const RowSizes::Stretch& RowSizes::StretchAt(RowRef row) {
  std::vector<Stretch>& stretches = stretches_[row.source];
  if (stretches.empty()) stretches = Measure(*parts_[row.source].file);
  return *std::ranges::upper_bound(stretches, row.position, {}, &Stretch::end);
}

std::vector<uint32_t> RowSizes::BatchStarts(uint32_t part) {
  std::vector<uint32_t> starts = {0};
  for (const uint32_t group_end : parts_[part].file->GroupStarts(context_)) {
    for (uint32_t row = starts.back(); row < group_end; starts.push_back(row)) {
      // A chunk that two batches share is decoded twice, so a batch is larger than its chunks.
      size_t room = std::max(context_.memory().lookahead(), 2 * StretchAt({part, row}).chunk_bytes);
      while (row < group_end && room > 0) {
        const Stretch& stretch = StretchAt({part, row});
        const size_t rows = std::min<size_t>(std::min(stretch.end, group_end) - row,
                                             CeilDiv(room, stretch.row_bytes));
        room -= std::min(room, rows * stretch.row_bytes);
        row += rows;
      }
    }
  }
  return starts;
}

}  // namespace lakevec
