// Parquet's INT96 timestamp, which Spark writes by default and Paimon for more than six digits:
// 64 bits of nanoseconds into the day, and then 32 of the Julian day. Arrow passes it through 64
// bits, which wrap, so here it is read and written as a wide timestamp (arrow_types.h).
#pragma once

#include <map>
#include <memory>

#include "lakevec/columns/columns.h"

namespace parquet {
class ColumnWriter;
class RowGroupReader;
namespace internal {
class RecordReader;
}
}  // namespace parquet

namespace lakevec {

// Reads the INT96 leaves (leaves.h) of one top-level field of a row group, front to back.
class Int96Reader {
 public:
  // Borrows the file that `group` belongs to.
  Int96Reader(std::shared_ptr<parquet::RowGroupReader> group, int field);

  bool has_leaves() const { return !leaves_.empty(); }
  bool is_int96(size_t leaf) const { return leaves_.contains(leaf); }

  // One leaf's values in the next `rows` rows.
  Column ReadLeaf(size_t leaf, int64_t rows);
  // `column` is Arrow's reading of the next rows. Returns it with its INT96 leaves read again.
  Column Reread(const Column& column);

 private:
  std::shared_ptr<parquet::RowGroupReader> group_;
  std::map<size_t, std::shared_ptr<parquet::internal::RecordReader>> leaves_;
};

// Wraps `column`, the writer of an INT96 leaf, in a writer that accepts wide timestamps.
std::shared_ptr<parquet::ColumnWriter> MakeInt96Writer(
    std::shared_ptr<parquet::ColumnWriter> column);

}  // namespace lakevec
