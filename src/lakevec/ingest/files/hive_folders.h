// Hive, Spark, pyarrow and DuckDB keep a partition's columns out of its files, and in the names of
// the folders above them: lang=de/year=2026/part-0.parquet.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/ingest/rows/input.h"

namespace lakevec {

bool IsPartitionFolder(std::string_view name);

struct FoundFile {
  std::string path;
  // The length of the prefix of `path` that the user typed. Listing folders found the rest.
  size_t root_length = 0;
};

// The columns that the folders give to each file. Each column has the same type for all files.
std::vector<std::vector<FolderColumn>> FolderColumns(std::span<const FoundFile> files);

}  // namespace lakevec
