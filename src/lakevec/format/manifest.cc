#include "lakevec/format/manifest.h"

#include <initializer_list>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/format/avro.h"
#include "lakevec/format/file_name.h"

namespace lakevec {
namespace {

constexpr int32_t kManifestVersion = 2;
constexpr int32_t kIndexManifestVersion = 1;

// The Avro schemas. Java checks the number, order and types of the fields.
constexpr const char* kInt = R"("int")";
constexpr const char* kLong = R"("long")";
constexpr const char* kBytes = R"("bytes")";
constexpr const char* kString = R"("string")";

std::string OrNull(const std::string& type) { return R"(["null",)" + type + "]"; }
std::string ArrayOf(const std::string& type) { return R"({"type":"array","items":)" + type + "}"; }

std::string Record(std::string_view suffix,
                   std::initializer_list<std::pair<std::string_view, std::string>> fields) {
  std::vector<std::string> items;
  for (const auto& [name, type] : fields) {
    items.push_back(fmt::format(R"({{"name":"{}","type":{}{}}})", name, type,
                                type.starts_with('[') ? R"(,"default":null)" : ""));
  }
  return fmt::format(R"({{"type":"record","name":"record{}",{}"fields":[{}]}})", suffix,
                     suffix.empty() ? R"("namespace":"org.apache.paimon.avro.generated",)" : "",
                     Join(items, ","));
}

std::string StatsSchema(std::string_view suffix) {
  return Record(suffix, {{"_MIN_VALUES", kBytes},
                         {"_MAX_VALUES", kBytes},
                         {"_NULL_COUNTS", OrNull(ArrayOf(OrNull(kLong)))}});
}

std::string ManifestSchema() {
  const std::string file = Record(
      "__FILE", {{"_FILE_NAME", kString},
                 {"_FILE_SIZE", kLong},
                 {"_ROW_COUNT", kLong},
                 {"_MIN_KEY", kBytes},
                 {"_MAX_KEY", kBytes},
                 {"_KEY_STATS", StatsSchema("__FILE__KEY_STATS")},
                 {"_VALUE_STATS", StatsSchema("__FILE__VALUE_STATS")},
                 {"_MIN_SEQUENCE_NUMBER", kLong},
                 {"_MAX_SEQUENCE_NUMBER", kLong},
                 {"_SCHEMA_ID", kLong},
                 {"_LEVEL", kInt},
                 {"_EXTRA_FILES", ArrayOf(kString)},
                 {"_CREATION_TIME", OrNull(R"({"type":"long","logicalType":"timestamp-millis"})")},
                 {"_DELETE_ROW_COUNT", OrNull(kLong)},
                 {"_EMBEDDED_FILE_INDEX", OrNull(kBytes)},
                 {"_FILE_SOURCE", OrNull(kInt)},
                 {"_VALUE_STATS_COLS", OrNull(ArrayOf(kString))},
                 {"_EXTERNAL_PATH", OrNull(kString)},
                 {"_FIRST_ROW_ID", OrNull(kLong)},
                 {"_WRITE_COLS", OrNull(ArrayOf(kString))}});
  return Record("", {{"_VERSION", kInt},
                     {"_KIND", kInt},
                     {"_PARTITION", kBytes},
                     {"_BUCKET", kInt},
                     {"_TOTAL_BUCKETS", kInt},
                     {"_FILE", file}});
}

std::string ManifestListSchema() {
  return Record("", {{"_VERSION", kInt},
                     {"_FILE_NAME", kString},
                     {"_FILE_SIZE", kLong},
                     {"_NUM_ADDED_FILES", kLong},
                     {"_NUM_DELETED_FILES", kLong},
                     {"_PARTITION_STATS", StatsSchema("__PARTITION_STATS")},
                     {"_SCHEMA_ID", kLong},
                     {"_MIN_BUCKET", OrNull(kInt)},
                     {"_MAX_BUCKET", OrNull(kInt)},
                     {"_MIN_LEVEL", OrNull(kInt)},
                     {"_MAX_LEVEL", OrNull(kInt)},
                     {"_MIN_ROW_ID", OrNull(kLong)},
                     {"_MAX_ROW_ID", OrNull(kLong)}});
}

std::string IndexManifestSchema() {
  const std::string range =
      Record("__DELETIONS_VECTORS_RANGES",
             {{"f0", kString}, {"f1", kInt}, {"f2", kInt}, {"_CARDINALITY", OrNull(kLong)}});
  const std::string global = Record("__GLOBAL_INDEX", {{"_ROW_RANGE_START", kLong},
                                                       {"_ROW_RANGE_END", kLong},
                                                       {"_INDEX_FIELD_ID", kInt},
                                                       {"_EXTRA_FIELD_IDS", OrNull(ArrayOf(kInt))},
                                                       {"_INDEX_META", OrNull(kBytes)},
                                                       {"_SOURCE_META", OrNull(kBytes)}});
  return Record("", {{"_VERSION", kInt},
                     {"_KIND", kInt},
                     {"_PARTITION", kBytes},
                     {"_BUCKET", kInt},
                     {"_INDEX_TYPE", kString},
                     {"_FILE_NAME", kString},
                     {"_FILE_SIZE", kLong},
                     {"_ROW_COUNT", kLong},
                     {"_DELETIONS_VECTORS_RANGES", OrNull(ArrayOf(OrNull(range)))},
                     {"_EXTERNAL_PATH", OrNull(kString)},
                     {"_GLOBAL_INDEX", OrNull(global)}});
}

void Put(AvroWriter& out, const ColumnStats& stats) {
  out.PutAll(stats.min, stats.max, stats.null_counts);
}

template <typename T>
void Get(const AvroValue& record, const char* name, T& out) {
  try {
    out = record[name].As<T>();
  } catch (const Error& error) {
    Fail(error.code(), "{}: {}", name, error.what());
  }
}

ColumnStats GetStats(const AvroValue& record) {
  ColumnStats stats;
  Get(record, "_MIN_VALUES", stats.min);
  Get(record, "_MAX_VALUES", stats.max);
  Get(record, "_NULL_COUNTS", stats.null_counts);
  return stats;
}

BucketId GetBucket(const AvroValue& record) {
  return {record["_PARTITION"].As<std::string>(), record["_BUCKET"].As<int32_t>()};
}

template <typename Meta>
void GetNameAndSize(const AvroValue& record, Meta& meta) {
  Get(record, "_FILE_NAME", meta.name);
  Get(record, "_FILE_SIZE", meta.size);
  CheckFileName(meta.name);
}

DataFileMeta GetDataFile(const AvroValue& record) {
  DataFileMeta file;
  GetNameAndSize(record, file);
  Get(record, "_ROW_COUNT", file.rows);
  Get(record, "_MIN_KEY", file.min_key);
  Get(record, "_MAX_KEY", file.max_key);
  file.key_stats = GetStats(record["_KEY_STATS"]);
  file.value_stats = GetStats(record["_VALUE_STATS"]);
  Get(record, "_MIN_SEQUENCE_NUMBER", file.min_sequence);
  Get(record, "_MAX_SEQUENCE_NUMBER", file.max_sequence);
  Get(record, "_SCHEMA_ID", file.schema_id);
  Get(record, "_LEVEL", file.level);
  Get(record, "_EXTRA_FILES", file.extra_files);
  Get(record, "_CREATION_TIME", file.creation_millis);
  Get(record, "_DELETE_ROW_COUNT", file.retractions);
  Get(record, "_EMBEDDED_FILE_INDEX", file.embedded_index);
  Get(record, "_FILE_SOURCE", file.source);
  Get(record, "_VALUE_STATS_COLS", file.value_stats_columns);
  Get(record, "_EXTERNAL_PATH", file.external_path);
  Get(record, "_FIRST_ROW_ID", file.first_row_id);
  Get(record, "_WRITE_COLS", file.write_columns);
  for (const std::string& extra : file.extra_files) CheckFileName(extra);
  if (!std::in_range<int32_t>(file.rows) || file.rows < 0 || file.level < 0) {
    Fail(Errc::kCorrupt, "{} claims {} rows at level {}", file.name, file.rows, file.level);
  }
  return file;
}

IndexFileMeta GetIndexFile(const AvroValue& record) {
  IndexFileMeta file;
  GetNameAndSize(record, file);
  Get(record, "_INDEX_TYPE", file.type);
  Get(record, "_ROW_COUNT", file.rows);
  Get(record, "_EXTERNAL_PATH", file.external_path);
  if (const AvroValue& ranges = record["_DELETIONS_VECTORS_RANGES"]; !ranges.is_null()) {
    file.deletion_ranges.emplace();
    for (const AvroValue& range : ranges.items()) {
      file.deletion_ranges->push_back({range["f0"].As<std::string>(), range["f1"].As<int32_t>(),
                                       range["f2"].As<int32_t>(),
                                       range["_CARDINALITY"].As<std::optional<int64_t>>()});
    }
  }
  if (const AvroValue& meta = record["_GLOBAL_INDEX"]; !meta.is_null()) {
    GlobalIndexMeta& global = file.global.emplace();
    Get(meta, "_ROW_RANGE_START", global.first_row);
    Get(meta, "_ROW_RANGE_END", global.last_row);
    Get(meta, "_INDEX_FIELD_ID", global.field_id);
    Get(meta, "_EXTRA_FIELD_IDS", global.extra_field_ids);
    Get(meta, "_INDEX_META", global.index_meta);
    Get(meta, "_SOURCE_META", global.source_meta);
  }
  return file;
}

template <typename T, typename Decode>
std::vector<T> DecodeRecords(std::string_view bytes, int32_t version, Decode decode) {
  if (bytes.starts_with("ORC") || bytes.starts_with("PAR1")) {
    Fail(Errc::kUnsupported, "only Avro manifests are supported (manifest.format)");
  }
  std::vector<T> records;
  ReadAvroFile(bytes, [&](const AvroValue& record) {
    if (const auto found = record["_VERSION"].As<int32_t>(); found != version) {
      Fail(Errc::kUnsupported, "manifest version {} is not supported; expected {}", found, version);
    }
    records.push_back(decode(record));
  });
  return records;
}

bool IsDelete(const AvroValue& record) {
  const auto kind = record["_KIND"].As<int32_t>();
  if (kind != 0 && kind != 1) Fail(Errc::kCorrupt, "_KIND is {}, expected 0 or 1", kind);
  return kind == 1;
}

}  // namespace

std::string EncodeManifest(std::span<const ManifestEntry> entries) {
  static const std::string kSchema = ManifestSchema();
  AvroWriter out(kSchema);
  for (const ManifestEntry& entry : entries) {
    const DataFileMeta& file = entry.file;
    out.PutAll(kManifestVersion, entry.deleted ? 1 : 0, entry.bucket.partition, entry.bucket.bucket,
               entry.total_buckets, file.name, file.size, file.rows, file.min_key, file.max_key);
    Put(out, file.key_stats);
    Put(out, file.value_stats);
    out.PutAll(file.min_sequence, file.max_sequence, file.schema_id, file.level, file.extra_files,
               file.creation_millis, file.retractions, file.embedded_index, file.source,
               file.value_stats_columns, file.external_path, file.first_row_id, file.write_columns);
    out.EndRecord();
  }
  return out.Finish();
}

std::vector<ManifestEntry> DecodeManifest(std::string_view bytes) {
  return DecodeRecords<ManifestEntry>(bytes, kManifestVersion, [](const AvroValue& record) {
    return ManifestEntry{IsDelete(record), GetBucket(record),
                         record["_TOTAL_BUCKETS"].As<int32_t>(), GetDataFile(record["_FILE"])};
  });
}

std::string EncodeManifestList(std::span<const ManifestMeta> manifests) {
  static const std::string kSchema = ManifestListSchema();
  constexpr std::optional<int64_t> kNoRowId;
  AvroWriter out(kSchema);
  for (const ManifestMeta& meta : manifests) {
    out.PutAll(kManifestVersion, meta.name, meta.size, meta.added_files, meta.deleted_files);
    Put(out, meta.partition_stats);
    out.PutAll(meta.schema_id, meta.min_bucket, meta.max_bucket, meta.min_level, meta.max_level,
               kNoRowId, kNoRowId);
    out.EndRecord();
  }
  return out.Finish();
}

std::vector<ManifestMeta> DecodeManifestList(std::string_view bytes) {
  return DecodeRecords<ManifestMeta>(bytes, kManifestVersion, [](const AvroValue& record) {
    ManifestMeta meta;
    GetNameAndSize(record, meta);
    Get(record, "_NUM_ADDED_FILES", meta.added_files);
    Get(record, "_NUM_DELETED_FILES", meta.deleted_files);
    meta.partition_stats = GetStats(record["_PARTITION_STATS"]);
    Get(record, "_SCHEMA_ID", meta.schema_id);
    Get(record, "_MIN_BUCKET", meta.min_bucket);
    Get(record, "_MAX_BUCKET", meta.max_bucket);
    Get(record, "_MIN_LEVEL", meta.min_level);
    Get(record, "_MAX_LEVEL", meta.max_level);
    return meta;
  });
}

std::string EncodeIndexManifest(std::span<const IndexEntry> entries) {
  static const std::string kSchema = IndexManifestSchema();
  AvroWriter out(kSchema);
  for (const auto& [bucket, file] : entries) {
    out.PutAll(kIndexManifestVersion, 0, bucket.partition, bucket.bucket, file.type, file.name,
               file.size, file.rows);
    if (out.PutPresence(file.deletion_ranges.has_value())) {
      out.PutArray(*file.deletion_ranges, [&](const DeletionRange& range) {
        out.PutPresence(true);
        out.PutAll(range.data_file, range.offset, range.length, range.cardinality);
      });
    }
    out.Put(file.external_path);
    if (out.PutPresence(file.global.has_value())) {
      const GlobalIndexMeta& global = *file.global;
      out.PutAll(global.first_row, global.last_row, global.field_id, global.extra_field_ids,
                 global.index_meta, global.source_meta);
    }
    out.EndRecord();
  }
  return out.Finish();
}

std::vector<IndexEntry> DecodeIndexManifest(std::string_view bytes) {
  return DecodeRecords<IndexEntry>(bytes, kIndexManifestVersion, [](const AvroValue& record) {
    if (IsDelete(record)) Fail(Errc::kCorrupt, "an index manifest may only add files");
    return IndexEntry{GetBucket(record), GetIndexFile(record)};
  });
}

}  // namespace lakevec
