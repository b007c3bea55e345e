// Writes a Parquet file in Paimon's layout.
//
// Arrow encodes every column but the vectors. It would spell out two levels for each of their
// elements and copy them three times, so their pages are put together here.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "lakevec/base/byte_source.h"
#include "lakevec/table/columns/columns.h"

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

  // One column for each field.
  void WriteRowGroup(const Columns& columns);

  // Writes the footer, and returns the size of the file.
  int64_t Finish();

 private:
  class File;

  std::vector<Field> fields_;
  std::unique_ptr<parquet::arrow::FileWriter> arrow_;
  File* file_ = nullptr;  // Owned by `arrow_`.
};

}  // namespace lakevec
