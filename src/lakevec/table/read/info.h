#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lakevec/table/version/version.h"

namespace lakevec {

// One level of one bucket.
struct LevelInfo {
  std::string partition;  // Its path, such as "market=de".
  int32_t bucket = 0;
  int32_t level = 0;
  int64_t files = 0;
  int64_t rows = 0;          // Stored,
  int64_t deleted_rows = 0;  // and of those, hidden by a deletion vector.
  int64_t bytes = 0;
  std::string index;  // What the payload really is; empty if the level has none.
  int64_t lists = 0;
  int64_t index_bytes = 0;
};

struct TableInfo {
  std::string path;
  int64_t snapshot_id = 0;
  int64_t rows = 0;
  std::vector<std::pair<std::string, std::string>> columns;  // Names and types.
  std::vector<std::string> primary_key;
  std::vector<std::string> partition_by;
  int32_t buckets = 0;
  std::string merge_engine;
  bool owned = false;  // Whether the schema names lakevec as the compactor.
  std::string vector;  // The column that search uses; empty if there is none.
  int32_t dimension = 0;
  std::string metric;
  std::string index;         // As declared; empty if there is none.
  int64_t indexed_rows = 0;  // Live rows that a payload covers.
  int64_t skipped_rows = 0;  // Rows that payloads leave out: deleted, null or not finite.
  int64_t unpublished_files = 0;
  std::vector<LevelInfo> levels;
  std::vector<std::string> tags;
  Properties options;  // With secrets masked.

  double deleted_share() const;   // Of the stored rows.
  double index_coverage() const;  // Of the live rows.
};

TableInfo Describe(Context& context, const Version& version);

// One object, whose keys are the members' names. What is empty or absent is null.
std::string ToJson(const TableInfo& info);

}  // namespace lakevec
