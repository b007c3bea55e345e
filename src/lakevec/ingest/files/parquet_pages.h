// Arrow decompresses a column's pages one after another, and most writers put up to a million rows
// in one row group. This lets several threads share that work for columns of lists.
#pragma once

#include <memory>

namespace parquet {
class ParquetFileReader;
}

namespace lakevec {

// Wraps `file` so that `threads` threads decompress its list columns. Each thread reads through all
// of a column's page headers, so the file should be memory-mapped.
std::unique_ptr<parquet::ParquetFileReader> DecompressingInParallel(
    std::unique_ptr<parquet::ParquetFileReader> file, size_t threads);

}  // namespace lakevec
