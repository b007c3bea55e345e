// The three kinds of Avro file under manifest/. A snapshot names manifest lists, which name
// manifests, which add and delete data files. Its index manifest names every live index file.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

// Names one bucket of one partition. Each bucket is an LSM tree of its own.
struct BucketId {
  std::string partition;  // An encoded row: see binary_row.h.
  int32_t bucket = 0;

  std::strong_ordering operator<=>(const BucketId&) const = default;
};

// Statistics of a list of columns. `min` and `max` are encoded rows (binary_row.h) with a field for
// each column, in which null means that the bound is unknown.
struct ColumnStats {
  std::string min;
  std::string max;
  std::optional<std::vector<std::optional<int64_t>>> null_counts;

  bool operator==(const ColumnStats&) const = default;
};

// The values of DataFileMeta::source. Only compacted files above level 0 are indexed.
inline constexpr int32_t kAppendedFile = 0;
inline constexpr int32_t kCompactedFile = 1;

struct DataFileMeta {
  std::string name;
  int64_t size = 0;
  int64_t rows = 0;  // Every stored row, including retractions and deleted rows.
  std::string min_key;
  std::string max_key;
  ColumnStats key_stats;
  ColumnStats value_stats;
  int64_t min_sequence = 0;
  int64_t max_sequence = 0;
  int64_t schema_id = 0;
  int32_t level = 0;
  std::vector<std::string> extra_files;
  std::optional<int64_t> creation_millis;
  std::optional<int64_t> retractions;  // Rows that are deletes or the old halves of updates.
  std::optional<std::string> embedded_index;
  std::optional<int32_t> source;
  // The columns that `value_stats` covers. If unset, it covers all columns.
  std::optional<std::vector<std::string>> value_stats_columns;
  std::optional<std::string> external_path;
  std::optional<int64_t> first_row_id;
  std::optional<std::vector<std::string>> write_columns;
  std::optional<std::vector<int64_t>> write_sequences;  // Set only in splits, not in manifests.

  // Throws kCorrupt if `rows` or `level` is out of range, or an extra file's name is not a plain
  // name.
  void CheckUsable() const;

  bool operator==(const DataFileMeta&) const = default;
};

struct ManifestEntry {
  bool deleted = false;
  BucketId bucket;
  int32_t total_buckets = 0;
  DataFileMeta file;

  bool operator==(const ManifestEntry&) const = default;
};

// A record of a manifest list, which describes one manifest. The ranges of partitions, buckets and
// levels cover the manifest's deleting entries as well as its adding ones.
struct ManifestMeta {
  std::string name;
  int64_t size = 0;
  int64_t added_files = 0;
  int64_t deleted_files = 0;
  ColumnStats partition_stats;
  int64_t schema_id = 0;
  std::optional<int32_t> min_bucket;
  std::optional<int32_t> max_bucket;
  std::optional<int32_t> min_level;
  std::optional<int32_t> max_level;
  // Only other engines set the remaining fields. lakevec must keep them when it copies this record
  // into a new manifest list.
  std::optional<int64_t> min_row_id;
  std::optional<int64_t> max_row_id;
  std::optional<int32_t> total_buckets;
  std::optional<std::vector<std::string>> extra_files;  // Sidecars, which lie beside the manifest.

  bool operator==(const ManifestMeta&) const = default;
};

// Where one data file's bitmap lies in a deletion-vector file.
struct DeletionRange {
  std::string data_file;
  int32_t offset = 0;
  int32_t length = 0;
  std::optional<int64_t> cardinality;

  bool operator==(const DeletionRange&) const = default;
};

struct GlobalIndexMeta {
  int64_t first_row = 0;
  int64_t last_row = 0;  // Inclusive.
  int32_t field_id = 0;
  std::optional<std::vector<int32_t>> extra_field_ids;
  std::optional<std::string> index_meta;
  // For a primary-key table, see source_meta.h, and for data evolution, global_index.cc.
  std::optional<std::string> source_meta;

  bool operator==(const GlobalIndexMeta&) const = default;
};

inline constexpr std::string_view kDeletionVectorsType = "DELETION_VECTORS";

struct IndexFileMeta {
  std::string type;
  std::string name;
  int64_t size = 0;
  int64_t rows = 0;  // Vectors indexed, or bitmaps held.
  std::optional<std::vector<DeletionRange>> deletion_ranges;
  std::optional<std::string> external_path;
  std::optional<GlobalIndexMeta> global;

  bool operator==(const IndexFileMeta&) const = default;
};

struct IndexEntry {
  BucketId bucket;
  IndexFileMeta file;

  bool operator==(const IndexEntry&) const = default;
};

std::string EncodeManifest(std::span<const ManifestEntry> entries);
std::vector<ManifestEntry> DecodeManifest(std::string_view bytes);

std::string EncodeManifestList(std::span<const ManifestMeta> manifests);
std::vector<ManifestMeta> DecodeManifestList(std::string_view bytes);

std::string EncodeIndexManifest(std::span<const IndexEntry> entries);
std::vector<IndexEntry> DecodeIndexManifest(std::string_view bytes);

}  // namespace lakevec
