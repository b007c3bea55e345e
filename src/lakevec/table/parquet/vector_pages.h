// Random access to the vectors in a Parquet file.
//
// lakevec writes them plain and uncompressed, in small pages with an offset index, so a row is an
// address inside the mapped file. Pages that other writers compressed are decoded and cached. A
// column chunk that has no offset index, or has a dictionary, counts as one page. From a file that
// cannot be mapped, a page is one ranged read, and is cached. A page's checksum is checked when it
// is first used.
//
// An ARRAY column is read in the same way, but its rows may have any length, and doubles are
// narrowed to floats. In an ORC file, each stripe is a page, which Arrow decodes.
//
// A page that must be decoded a second time shows that the column does not fit the cache. It is
// then spilled to a temporary file, from which rows cost as little as from lakevec's own files.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "lakevec/base/byte_source.h"
#include "lakevec/base/context.h"
#include "lakevec/columns/columns.h"
#include "lakevec/simd/raw_vector.h"

namespace parquet {
class FileMetaData;
class PageReader;
}  // namespace parquet

namespace lakevec {

inline constexpr size_t kVectorPageBytes = 64 << 10;  // In the files that lakevec writes.

// References to decoded pages, which keep vector addresses valid even if the cache evicts the
// pages.
using Pins = std::vector<std::shared_ptr<const void>>;

// Thread-safe.
class VectorPages {
 public:
  // `leaf` numbers the Parquet column of the vectors' elements. `dim` is 0 for an ARRAY.
  VectorPages(std::shared_ptr<const ByteSource> source, const parquet::FileMetaData& footer,
              int leaf, size_t dim);
  // For a file of another format. read(i) gives chunk i as lists, of which it has chunk_rows[i].
  VectorPages(std::shared_ptr<const ByteSource> source, std::span<const int64_t> chunk_rows,
              std::function<Column(size_t)> read, size_t dim);

  size_t MemoryBytes() const;

  // A History records which pages have been decoded, and owns the spilled ones. It must outlive
  // this object, which the cache may evict. So the caller holds it in `kept`, and passes the same
  // variable to each new VectorPages of the column, before using that.
  struct History;
  void KeepHistoryIn(std::shared_ptr<History>& kept);

  // Null if the row has no vector of `dim` elements. Valid while both this object and `pins` live.
  RawVector Row(Context& context, uint32_t row, size_t dim, Pins& pins) const {
    const size_t page = PageOf(row);
    const char* values = dense_values_[page].load(std::memory_order_relaxed);
    if (values == nullptr)
      return RowThroughCache(context, page, row - first_rows_[page], dim, pins);
    return values + (row - first_rows_[page]) * row_bytes_;
  }

  // For an ARRAY: the row's length, or 0 if it is null or has a null element.
  size_t Length(Context& context, uint32_t row) const;
  // For an ARRAY: the commonest length among the first rows that have one, or 0 if none has.
  size_t UsualLength(Context& context) const;

  // Whether the row's page is loaded, so that Row needs no I/O for it.
  bool Has(uint32_t row) const { return IsLoaded(PageOf(row)); }
  // Loads in one batch the pages of the wanted rows from `first` on. next(row) must return the
  // first wanted row at or after `row`. Stops after about `bytes`, and returns the row at which to
  // resume.
  uint32_t Load(Context& context, uint32_t first, const std::function<uint32_t(uint32_t)>& next,
                size_t bytes) const;

 private:
  struct PageRange {
    uint64_t offset;
    uint64_t size;
    int row_group;
    bool whole_chunk;
  };
  struct DecodedPage;
  struct Leaf;

  size_t PageOf(uint32_t row) const {
    size_t page = directory_[row >> directory_shift_];
    while (row >= first_rows_[page + 1]) ++page;
    return page;
  }
  bool IsLoaded(size_t page) const {
    return dense_values_[page] != nullptr || decoded_[page].is_loaded();
  }
  void AddPage(PageRange range, int64_t rows);
  void IndexPages();
  Blob Read(uint64_t offset, uint64_t size) const;
  std::unique_ptr<parquet::PageReader> OpenPage(size_t page, const Blob& bytes) const;
  std::string_view PlainValues(size_t page, const Blob& bytes) const;
  template <typename Reader>
  void ReadRows(size_t page, Reader& reader, DecodedPage& out) const;
  std::shared_ptr<DecodedPage> Decode(size_t page, const Blob& bytes) const;
  std::shared_ptr<DecodedPage> FromLists(size_t page, const Column& lists) const;
  std::shared_ptr<DecodedPage> Parse(size_t page, const Blob& bytes) const;
  // `bytes` holds the stored page if the caller has already read it, and is otherwise null.
  std::shared_ptr<const DecodedPage> LoadPage(Context& context, size_t page,
                                              const Blob* bytes = nullptr) const;
  RawVector RowThroughCache(Context& context, size_t page, size_t index, size_t dim,
                            Pins& pins) const;

  std::shared_ptr<const ByteSource> source_;
  const std::string& name_;
  Blob mapped_;                               // The whole file, or empty if it cannot be mapped.
  std::shared_ptr<const Leaf> leaf_;          // Null unless the file is Parquet.
  std::function<Column(size_t)> read_chunk_;  // Empty if it is.
  size_t row_bytes_;                          // 0 for an ARRAY.
  std::vector<PageRange> page_ranges_;
  std::vector<uint32_t> first_rows_ = {0};  // Each page's first row, then the row count.
  std::vector<uint32_t> directory_;         // The page of every (1 << directory_shift_)-th row.
  int directory_shift_ = 0;
  // The values of each page that has been found to be mapped, plain and without nulls.
  mutable std::vector<std::atomic<const char*>> dense_values_;
  std::vector<Cached<DecodedPage>> decoded_;
  std::shared_ptr<History> history_;
  mutable std::atomic<int64_t> usual_length_ = -1;  // Negative until it is measured.
};

}  // namespace lakevec
