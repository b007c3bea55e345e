// A part is a data file with a bitmap of the rows that a read must skip. The functions here fetch
// rows and vectors from a list of parts, in which RowRef::source is the index of a part.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "lakevec/base/bitmap.h"
#include "lakevec/table/files/data_file.h"

namespace lakevec {

// A data file, and the rows of it that one read must not see: deleted, superseded or filtered out.
struct Part {
  std::shared_ptr<const DataFile> file;
  std::shared_ptr<const Bitmap> hidden;  // Null if no row is hidden.

  bool Hides(uint32_t position) const { return hidden && hidden->Test(position); }
  uint32_t NextLive(uint32_t position) const {
    return hidden ? hidden->NextAbsent(position) : position;
  }
  size_t live_rows() const { return file->rows() - (hidden ? hidden->count() : 0); }
};

Part AllHidden(std::shared_ptr<const DataFile> file);
// The bits of `hidden`, which may be null, for `rows` rows from `first` on. Null if none is set.
std::shared_ptr<const Bitmap> SliceHidden(const std::shared_ptr<const Bitmap>& hidden,
                                          uint32_t first, uint32_t rows);

// Finds the vectors of rows of some parts, which must outlive it. For one thread.
class VectorLocator {
 public:
  VectorLocator(Context& context, std::span<const Part> parts, size_t column, size_t dim)
      : context_(context), parts_(parts), column_(column), dim_(dim), pages_(parts.size()) {}

  // Null if the row has no vector of `dim` elements. Valid until Release.
  RawVector operator()(RowRef row) {
    auto& pages = pages_[row.source];
    if (!pages) pages = parts_[row.source].file->Vectors(context_, column_);
    return pages ? pages.Row(context_, row.position, dim_, pins_) : nullptr;
  }
  void Release() { pins_.clear(); }

 private:
  Context& context_;
  std::span<const Part> parts_;
  size_t column_;
  size_t dim_;
  std::vector<FileVectors> pages_;
  Pins pins_;
};

// Prefetches the pages that hold the vectors of `rows`, up to the memory budget's lookahead, so
// that a VectorLocator need not make a round trip for each page. Does nothing for local files.
void LoadVectors(Context& context, std::span<const Part> parts, size_t column,
                 std::span<const RowRef> rows);
// Prefetches the vectors of the live rows of `part` from row `first` on, up to the lookahead.
// Returns the row at which the next call should start.
uint32_t LoadVectorsFrom(Context& context, const Part& part, size_t column, uint32_t first);

// Returns the mapped pages of `parts` to the system if the open files together exceed the memory
// budget's share for mapped files.
void ReleaseLargeFiles(Context& context, std::span<const Part> parts);

inline bool AnyRemote(std::span<const Part> parts) {
  return std::ranges::any_of(parts, [](const Part& part) { return part.file->remote(); });
}

// The given stored columns of rows of `parts`, in the order of `rows`.
Columns TakeRows(Context& context, const Definition& definition, std::span<const Part> parts,
                 std::span<const RowRef> rows, std::span<const size_t> columns,
                 Reuse reuse = Reuse::kLikely);

}  // namespace lakevec
