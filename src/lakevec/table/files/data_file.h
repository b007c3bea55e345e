// One data file, read under the table's current schema. It is opened on first use, and what is
// decoded from it stays in the cache for as long as some version of the table holds the file.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lakevec/ann/core/grouping.h"
#include "lakevec/base/bitmap.h"
#include "lakevec/base/recent_slots.h"
#include "lakevec/table/files/file_column.h"
#include "lakevec/table/files/file_vectors.h"
#include "lakevec/table/files/keys.h"
#include "lakevec/table/files/value_index.h"

namespace lakevec {

// The _SEQUENCE_NUMBER and _VALUE_KIND of every row of a file.
struct RowStamps {
  std::vector<int64_t> sequences;
  std::vector<RowKind> kinds;

  size_t MemoryBytes() const { return sequences.size() * (sizeof(int64_t) + sizeof(RowKind)); }
};

// The HashDatum of one column's value in every row of a file.
struct ValueHashes {
  static constexpr size_t kMostCounted = 1024;

  std::vector<uint64_t> by_row;
  // If there are at most kMostCounted hashes: those, ascending, and the rows that have each.
  std::vector<uint64_t> distinct;
  std::optional<Grouping> rows_by_distinct;

  size_t MemoryBytes() const {
    return by_row.size() * (sizeof(uint64_t) + (rows_by_distinct ? sizeof(uint32_t) : 0));
  }
};

struct FileText;  // See file_text.h.

// Thread-safe. Columns are numbered as in Definition::stored. The virtual methods are those in
// which a StitchedFile (stitched_file.h) differs.
class DataFile {
 public:
  using Opener = std::function<std::shared_ptr<const ByteSource>()>;

  // `written_as` is the schema that the file was written with.
  DataFile(std::string path, Opener open, const DataFileMeta& meta,
           std::shared_ptr<const Definition> definition, const Schema& written_as,
           bool remote = false);
  // A file that has only its number of rows, such as one that a payload lists but a read lacks.
  DataFile(std::string path, uint32_t rows, std::shared_ptr<const Definition> definition,
           bool remote = false, int64_t first_row_id = 0);
  virtual ~DataFile() = default;

  const std::string& path() const { return path_; }
  const std::shared_ptr<const Definition>& definition() const { return definition_; }
  bool remote() const { return remote_; }
  uint32_t rows() const { return rows_; }
  int64_t first_row_id() const { return first_row_id_; }   // 0 without data evolution.
  const std::string& min_key() const { return min_key_; }  // Encoded by SortKey.
  const std::string& max_key() const { return max_key_; }

  // Throws kCorrupt unless the file has rows() rows, so that memory can be sized by that.
  void CheckRows(Context& context) const;
  bool is_open() const;
  // Opens the file, and returns what that takes in the cache.
  size_t FooterBytes(Context& context) const;
  // The files in storage from which the rows are read.
  virtual std::vector<const DataFile*> StoredFiles() const { return {this}; }
  // The file's bytes. Call it only on an element of StoredFiles().
  std::shared_ptr<const ByteSource> Source(Context& context) const;

  // Returns the first row of each Parquet row group or ORC stripe, followed by the row count.
  virtual std::vector<uint32_t> GroupStarts(Context& context) const;
  virtual FileColumn Chunks(Context& context, size_t column) const;
  // Cuts the rows into ranges that lie in one chunk of each of `columns`. Returns the first row of
  // each range, followed by the row count.
  std::vector<uint32_t> ChunkStarts(Context& context, std::span<const size_t> columns) const;

  // Returns random access to a searchable column. The result is empty if the file predates the
  // column.
  virtual FileVectors Vectors(Context& context, size_t column) const;
  std::shared_ptr<const Keys> ReadKeys(Context& context) const;
  std::shared_ptr<const RowStamps> ReadStamps(Context& context) const;
  // The column must not be nested.
  std::shared_ptr<const ValueHashes> HashValues(Context& context, size_t column) const;
  const ValueIndexCache& value_indexes() const { return value_indexes_; }
  // The place of a text column's index in memory, for when no side index covers the file.
  std::shared_ptr<const Cached<FileText>> TextSlot(size_t column,
                                                   const std::string& language) const {
    return texts_[{column, language}];
  }
  // The place of the deletion vector at `offset` in an index file. Each write of a table replaces
  // that file, and fills this place, so that the next version need not decode it.
  std::shared_ptr<const Cached<Bitmap>> DeletionSlot(const std::string& index_file,
                                                     int32_t offset) const {
    return deletions_[{index_file, offset}];
  }

 private:
  struct OpenState;
  std::shared_ptr<const OpenState> Opened(Context& context) const;
  Column Decode(Context& context, size_t column, const ChunkExtent& chunk) const;
  // Calls visit(batch) for each range of ChunkStarts in order. Only the `columns` of the batch are
  // filled.
  void ForEachChunk(Context& context, std::span<const size_t> columns,
                    const std::function<void(const Columns&)>& visit) const;

  std::string path_;
  Opener open_;
  bool remote_;
  uint32_t rows_;
  int64_t first_row_id_ = 0;
  std::shared_ptr<const Definition> definition_;
  // Each stored column as the file has it, or null if the file predates the column. It points into
  // the definition, or into `changed_fields_`. These members are outside the memory limit, so they
  // take little for each column.
  std::vector<const Field*> written_as_;
  std::list<Field> changed_fields_;
  std::string min_key_;
  std::string max_key_;
  Cached<OpenState> opened_;
  std::vector<Cached<ColumnChunks>> chunks_;  // By column.
  struct VectorSlot {
    Cached<VectorPages> pages;
    mutable std::shared_ptr<VectorPages::History> history;  // Guarded by the loading of `pages`.
  };
  std::map<size_t, VectorSlot> vectors_;                     // By searchable column.
  mutable RecentSlots<size_t, Cached<ValueHashes>> hashes_;  // By column.
  ValueIndexCache value_indexes_;
  mutable RecentSlots<std::pair<size_t, std::string>, Cached<FileText>> texts_;
  // One each for the latest version, a write and a background merge.
  mutable RecentSlots<std::pair<std::string, int32_t>, Cached<Bitmap>, 3> deletions_;
  Cached<Keys> keys_;
  Cached<RowStamps> stamps_;
};

}  // namespace lakevec
