#pragma once

#include <vector>

#include "lakevec/base/byte_source.h"
#include "lakevec/table/columns/column_range.h"
#include "lakevec/table/parquet/parquet_writer.h"
#include "lakevec/table/schema/definition.h"

namespace lakevec {

// Throws kInvalidArgument if a stored batch has a null in a NOT NULL column.
void CheckNotNull(const Definition& definition, const Columns& batch);

// Writes one Parquet data file, with the columns and types that Java writes.
class DataFileWriter {
 public:
  // Both must outlive the writer.
  DataFileWriter(const Definition& definition, ByteSink& sink);

  // Adds a stored batch as one row group. Keys must keep rising. Throws ColumnOverflow, having
  // written nothing, if the batch is too large for one.
  void Append(const Columns& batch);

  // Finishes the sink. The result has no name yet, and is an appended file at level 0.
  DataFileMeta Finish();

 private:
  void Observe(const Columns& batch);

  const Definition& definition_;
  ByteSink& sink_;
  std::vector<size_t> layout_;  // The stored column behind each of the file's columns.
  ParquetWriter parquet_;
  std::vector<ColumnRange> ranges_;
  DataFileMeta meta_;
};

}  // namespace lakevec
