// Describes a version for the user: its schema, its levels, and how much of it the index covers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/table/side/side_index.h"

namespace lakevec {

// One level of one bucket.
struct LevelInfo {
  std::string partition;  // Its path, such as "market=de".
  int32_t bucket = 0;
  int32_t level = 0;
  int64_t files = 0;
  int64_t rows = 0;          // Stored rows, including the deleted ones.
  int64_t deleted_rows = 0;  // Rows hidden by a deletion vector.
  int64_t bytes = 0;
  std::string index;  // The payload's actual type; empty if the level has no payload.
  int64_t lists = 0;
  int64_t code_bits = 0;  // The width of the codes that an IVF search scans, or else zero.
  int64_t index_bytes = 0;
};

// The side index of one vector column.
struct SideIndexInfo {
  std::string column;
  std::string metric;
  std::string index;
  std::string path;  // Its folder.
  int64_t segments = 0;
  int64_t bytes = 0;
  int64_t indexed_rows = 0;  // As in TableInfo.
  int64_t skipped_rows = 0;
  bool table_wide = false;  // Whether lakevec keeps it unasked, beside Paimon's index.
};

struct TextIndexInfo {
  std::string column;
  std::string language;
  std::string path;  // Its folder.
  int64_t segments = 0;
  int64_t bytes = 0;
  int64_t indexed_rows = 0;  // The live rows that a segment covers.
};

// What the table's folder holds now, whichever snapshot is described.
struct StorageUse {
  int64_t total_bytes = 0;
  // Old snapshots and orphans: Paimon's files that no tag or branch needs, nor the latest snapshot.
  int64_t reclaimable_bytes = 0;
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
  int64_t skipped_rows =
      0;  // Rows that payloads leave out: deleted, null, not finite or of another length.
  int64_t unpublished_files = 0;
  std::optional<StorageUse> storage;  // Describe leaves it to MeasureStorage.
  std::vector<LevelInfo> levels;
  std::vector<SideIndexInfo> side_indexes;
  std::vector<TextIndexInfo> text_indexes;
  std::vector<std::string> tags;
  Properties options;  // With secrets masked.

  double deleted_share() const;   // The share of stored rows that are deleted.
  double index_coverage() const;  // The share of live rows that a payload covers.
};

TableInfo Describe(Context& context, const VersionPtr& version, SideIndex& side);

// One object, whose keys are the members' names. What is empty or absent is null.
std::string ToJson(const TableInfo& info);

// The name, dimension, metric and index of the column `name`, or of the default one, as JSON.
// Unlike Describe, it does not count rows. The index may be of a type that lakevec does not
// implement.
std::string DescribeVectorColumn(Context& context, const VersionPtr& version, SideIndex& side,
                                 const std::optional<std::string>& name);

// The column and the language of each text index, as a JSON object with the list "text_indexes".
// It reads only the side index's manifest.
std::string DescribeTextIndexes(Context& context, const Version& version, SideIndex& side);

}  // namespace lakevec
