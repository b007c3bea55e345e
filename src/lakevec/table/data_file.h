// One data file, read under the table's current schema. It is opened on first use, and what is
// decoded from it stays in the cache for as long as some version of the table holds the file.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <algorithm>
#include "lakevec/base/bitmap.h"
#include "lakevec/table/keys.h"
#include "lakevec/table/vector_pages.h"

namespace lakevec {

// The system columns of all of a file's rows.
struct RowStamps {
  std::vector<int64_t> sequences;
  std::vector<RowKind> kinds;

  size_t MemoryBytes() const { return sequences.size() * (sizeof(int64_t) + sizeof(RowKind)); }
};

// Whether a decoded chunk is likely to be needed again.
enum class Reuse { kLikely, kNo };

// Thread-safe. Columns are numbered as in Definition::stored.
class DataFile {
 public:
  using Opener = std::function<std::shared_ptr<const ByteSource>()>;

  // `written_as` is the schema that the file was written with.
  DataFile(std::string path, Opener open, const DataFileMeta& meta,
           std::shared_ptr<const Definition> definition, const Schema& written_as,
           bool remote = false);

  const std::string& path() const { return path_; }
  bool remote() const { return remote_; }
  uint32_t rows() const { return rows_; }
  const std::string& min_key() const { return min_key_; }  // As a sort key.
  const std::string& max_key() const { return max_key_; }

  // Throws kCorrupt unless the file has rows() rows, so that memory can be sized by that.
  void CheckRows(Context& context) const { Opened(context); }
  bool is_open() const { return opened_.is_loaded(); }
  std::shared_ptr<const ByteSource> Source(Context& context) const;

  // The first row of each chunk, and then the number of rows.
  std::vector<uint32_t> ChunkStarts(Context& context) const;
  bool HasChunk(Context& context, size_t column, size_t chunk) const;  // In the cache.
  Column ReadChunk(Context& context, size_t column, size_t chunk, Reuse reuse) const;

  // Null if the file is older than the column.
  std::shared_ptr<const VectorPages> Vectors(Context& context, size_t column) const;
  std::shared_ptr<const Keys> ReadKeys(Context& context) const;
  std::shared_ptr<const RowStamps> ReadStamps(Context& context) const;

 private:
  struct Open;
  std::shared_ptr<const Open> Opened(Context& context) const;
  Column Decode(const Open& open, size_t column, size_t chunk) const;
  // Calls visit(batch) for each chunk in turn, with only these of the stored columns.
  void ForEachChunk(Context& context, std::span<const size_t> columns,
                    const std::function<void(const Columns&)>& visit) const;

  std::string path_;
  Opener open_;
  bool remote_;
  uint32_t rows_;
  std::shared_ptr<const Definition> definition_;
  std::vector<std::optional<Field>> written_as_;  // For each stored column, its form in the file.
  std::string min_key_;
  std::string max_key_;
  Cached<Open> opened_;
  std::vector<Cached<VectorPages>> vectors_;  // By column.
  Cached<Keys> keys_;
  Cached<RowStamps> stamps_;
};

// A data file, less the rows that are deleted or superseded.
struct Part {
  std::shared_ptr<const DataFile> file;
  std::shared_ptr<const Bitmap> hidden;  // Null if none are.

  bool Hides(uint32_t position) const { return hidden && hidden->Test(position); }
  uint32_t NextLive(uint32_t position) const {
    return hidden ? hidden->NextAbsent(position) : position;
  }
  size_t live_rows() const { return file->rows() - (hidden ? hidden->count() : 0); }
};

// Finds the vectors of rows of some parts, which must outlive it. For one thread.
class VectorLocator {
 public:
  VectorLocator(Context& context, std::span<const Part> parts, size_t column)
      : context_(context), parts_(parts), column_(column), pages_(parts.size()) {}

  // Null if the row has no vector. Valid until Release.
  RawVector operator()(RowRef row) {
    auto& pages = pages_[row.source];
    if (!pages) pages = parts_[row.source].file->Vectors(context_, column_);
    return pages ? pages->Row(context_, row.position, pins_) : nullptr;
  }
  void Release() { pins_.clear(); }

 private:
  Context& context_;
  std::span<const Part> parts_;
  size_t column_;
  std::vector<std::shared_ptr<const VectorPages>> pages_;
  Pins pins_;
};

// These spare a locator its round trips, one for each page, by loading many pages at once, as far
// as the lookahead allows. The first does nothing for local files.
void LoadVectors(Context& context, std::span<const Part> parts, size_t column,
                 std::span<const RowRef> rows);
// Takes the live rows from `first` on, and returns the row to go on from.
uint32_t LoadVectorsFrom(Context& context, const Part& part, size_t column, uint32_t first);

// If `parts` are too large to stay in the process, lets their mapped pages go back to the system.
void PassLargeFiles(Context& context, std::span<const Part> parts);

inline bool AnyRemote(std::span<const Part> parts) {
  return std::ranges::any_of(parts, [](const Part& part) { return part.file->remote(); });
}

// The given stored columns of rows of `parts`, in the order of `rows`.
Columns TakeRows(Context& context, const Definition& definition, std::span<const Part> parts,
                 std::span<const RowRef> rows, std::span<const size_t> columns,
                 Reuse reuse = Reuse::kLikely);

}  // namespace lakevec
