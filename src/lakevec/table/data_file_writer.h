#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>
#include <vector>

#include "lakevec/base/byte_source.h"
#include "lakevec/table/column_range.h"
#include "lakevec/table/definition.h"

namespace parquet::arrow {
class FileWriter;
}

namespace lakevec {

// Writes one Parquet data file, with the columns and types that Java writes.
class DataFileWriter {
 public:
  // Both must outlive the writer.
  DataFileWriter(const Definition& definition, ByteSink& sink);
  ~DataFileWriter();

  // Adds a stored batch as one row group. Keys must keep rising.
  void Append(const Columns& batch);

  // Finishes the sink. The result has no name yet, and is an appended file at level 0.
  DataFileMeta Finish();

 private:
  void Observe(const Columns& batch);

  const Definition& definition_;
  ByteSink& sink_;
  std::vector<size_t> layout_;  // The stored column behind each of the file's columns.
  std::shared_ptr<arrow::io::OutputStream> stream_;
  std::unique_ptr<parquet::arrow::FileWriter> parquet_;
  std::vector<ColumnRange> ranges_;
  DataFileMeta meta_;
};

}  // namespace lakevec
