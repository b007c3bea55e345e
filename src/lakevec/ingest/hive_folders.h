// Hive, Spark, pyarrow and DuckDB keep a partition's columns out of its files, and in the names of
// the folders above them: lang=de/year=2026/part-0.parquet.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/ingest/input.h"

namespace lakevec {

bool IsPartitionFolder(std::string_view name);

struct FoundFile {
  std::string path;
  size_t root_length = 0;  // Of the start of `path` that the user wrote out, and no search found.
};

// The columns that the folders give to each file. A column has one type for all of them.
std::vector<std::vector<FolderColumn>> FolderColumns(std::span<const FoundFile> files);

}  // namespace lakevec
