// Writes a Parquet file with the schema that Java Paimon uses. A writer is for one thread.
//
// Arrow encodes every column except float vectors. For those it would materialize a repetition and
// a definition level for each element and copy the data three times, so this writer builds their
// pages itself.
#pragma once

#include <memory>
#include <vector>

#include "lakevec/base/byte_source.h"
#include "lakevec/columns/columns.h"

namespace parquet {
class WriterProperties;
}
namespace parquet::arrow {
class FileWriter;
}

namespace lakevec {

class ParquetWriter {
 public:
  // `sink` must outlive the writer. Vectors of floats are always plain and uncompressed, and
  // `properties` must say so too.
  ParquetWriter(std::vector<Field> fields, std::shared_ptr<parquet::WriterProperties> properties,
                ByteSink& sink);
  ~ParquetWriter();

  // `columns` has one column for each field.
  void WriteRowGroup(const Columns& columns);

  // Writes the footer, and returns the size of the file.
  int64_t Finish();

 private:
  class FileContents;

  std::vector<Field> fields_;
  std::unique_ptr<parquet::arrow::FileWriter> arrow_;
  FileContents* file_ = nullptr;  // Owned by `arrow_`.
};

}  // namespace lakevec
