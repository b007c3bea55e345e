// The vectors of one column of a DataFile, by that file's row numbers. It is a range of the rows of
// a VectorPages, and forwards each call to that with the row number shifted. Thread-safe.
#pragma once

#include <algorithm>

#include "lakevec/table/parquet/vector_pages.h"

namespace lakevec {

class FileVectors {
 public:
  FileVectors() = default;  // Stands for a column that the file lacks.
  FileVectors(std::shared_ptr<const VectorPages> pages, uint32_t first, uint32_t rows)
      : pages_(std::move(pages)), first_(first), rows_(rows) {}

  explicit operator bool() const { return pages_ != nullptr; }
  const std::shared_ptr<const VectorPages>& pages() const { return pages_; }
  FileVectors Slice(uint32_t first, uint32_t rows) const { return {pages_, first_ + first, rows}; }

  RawVector Row(Context& context, uint32_t row, size_t dim, Pins& pins) const {
    return pages_->Row(context, first_ + row, dim, pins);
  }
  size_t Length(Context& context, uint32_t row) const {
    return pages_->Length(context, first_ + row);
  }
  bool Has(std::span<const uint32_t> rows) const {
    return std::ranges::all_of(rows, [&](uint32_t row) { return pages_->Has(first_ + row); });
  }
  uint32_t Load(Context& context, uint32_t first, const std::function<uint32_t(uint32_t)>& next,
                size_t bytes) const {
    const auto next_stored = [&](uint32_t stored) {
      const uint32_t row = stored - first_ < rows_ ? next(stored - first_) : rows_;
      return row < rows_ ? first_ + row : UINT32_MAX;
    };
    return std::min(rows_, pages_->Load(context, first_ + first, next_stored, bytes) - first_);
  }

 private:
  std::shared_ptr<const VectorPages> pages_;
  uint32_t first_ = 0;
  uint32_t rows_ = 0;
};

}  // namespace lakevec
