// Turns sorted rows into one Paimon data file and the metadata for its manifest entry. A writer is
// for one thread.
#pragma once

#include <vector>

#include "lakevec/base/byte_source.h"
#include "lakevec/columns/column_range.h"
#include "lakevec/table/parquet/parquet_writer.h"
#include "lakevec/table/schema/definition.h"

namespace lakevec {

// Throws kInvalidArgument if a stored batch has a null in a NOT NULL column.
void CheckNotNull(const Definition& definition, const Columns& batch);

// Writes one Parquet data file, with the columns and types that Java writes.
class DataFileWriter {
 public:
  // `definition` and `sink` must outlive the writer.
  DataFileWriter(const Definition& definition, ByteSink& sink);

  // Writes a batch of Definition::stored columns as one row group. Keys must ascend across calls.
  // Throws ColumnOverflow, having written nothing, if the batch is too large for a row group.
  void Append(const Columns& batch);

  // Finishes the sink and returns the file's metadata, marked as appended at level 0. The caller
  // fills in the name.
  DataFileMeta Finish();

 private:
  void UpdateStatistics(const Columns& batch);

  const Definition& definition_;
  ByteSink& sink_;
  std::vector<size_t> file_columns_;  // The stored column behind each of the file's columns.
  ParquetWriter parquet_;
  std::vector<ColumnRange> ranges_;
  DataFileMeta meta_;
};

}  // namespace lakevec
