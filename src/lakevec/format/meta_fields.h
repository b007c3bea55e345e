// The fields of the structs in manifest.h, each listed once, with Java's names and in Java's order.
// Manifests (Avro), splits (BinaryRow) and reports (JSON) are all derived from these lists.
//
// A split stores no field names, so only its version tells a reader which fields IndexFileMeta has.
// See VectorSplit::kVersion before changing that list.
#pragma once

#include <concepts>
#include <type_traits>

#include "lakevec/format/manifest.h"

namespace lakevec {

// How a member is stored, where its C++ type does not say.
enum class Form {
  kPlain,
  kBytes,           // A std::string that holds bytes, not text.
  kMillis,          // An integer that is a timestamp in milliseconds.
  kByte,            // An integer that takes one byte in a split.
  kNotInManifests,  // Stored in splits, but not in the manifests that lakevec writes.
};

template <typename T, typename Meta>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Meta>;

// Each overload calls visit(name, member) or visit(name, member, form) for every field in order.
// The structured bindings fail to compile when a member is added to a struct but not listed here.

void ForEachField(MaybeConst<ColumnStats> auto& stats, auto visit) {
  auto& [min, max, null_counts] = stats;
  visit("_MIN_VALUES", min, Form::kBytes);
  visit("_MAX_VALUES", max, Form::kBytes);
  visit("_NULL_COUNTS", null_counts);
}

void ForEachField(MaybeConst<DataFileMeta> auto& file, auto visit) {
  auto& [name, size, rows, min_key, max_key, key_stats, value_stats, min_sequence, max_sequence,
         schema_id, level, extra_files, creation_millis, retractions, embedded_index, source,
         value_stats_columns, external_path, first_row_id, write_columns, write_sequences] = file;
  visit("_FILE_NAME", name);
  visit("_FILE_SIZE", size);
  visit("_ROW_COUNT", rows);
  visit("_MIN_KEY", min_key, Form::kBytes);
  visit("_MAX_KEY", max_key, Form::kBytes);
  visit("_KEY_STATS", key_stats);
  visit("_VALUE_STATS", value_stats);
  visit("_MIN_SEQUENCE_NUMBER", min_sequence);
  visit("_MAX_SEQUENCE_NUMBER", max_sequence);
  visit("_SCHEMA_ID", schema_id);
  visit("_LEVEL", level);
  visit("_EXTRA_FILES", extra_files);
  visit("_CREATION_TIME", creation_millis, Form::kMillis);
  visit("_DELETE_ROW_COUNT", retractions);
  visit("_EMBEDDED_FILE_INDEX", embedded_index, Form::kBytes);
  visit("_FILE_SOURCE", source, Form::kByte);
  visit("_VALUE_STATS_COLS", value_stats_columns);
  visit("_EXTERNAL_PATH", external_path);
  visit("_FIRST_ROW_ID", first_row_id);
  visit("_WRITE_COLS", write_columns);
  visit("_WRITE_COLS_SEQUENCES", write_sequences, Form::kNotInManifests);
}

void ForEachField(MaybeConst<ManifestMeta> auto& meta, auto visit) {
  auto& [name, size, added_files, deleted_files, partition_stats, schema_id, min_bucket, max_bucket,
         min_level, max_level, min_row_id, max_row_id, total_buckets, extra_files] = meta;
  visit("_FILE_NAME", name);
  visit("_FILE_SIZE", size);
  visit("_NUM_ADDED_FILES", added_files);
  visit("_NUM_DELETED_FILES", deleted_files);
  visit("_PARTITION_STATS", partition_stats);
  visit("_SCHEMA_ID", schema_id);
  visit("_MIN_BUCKET", min_bucket);
  visit("_MAX_BUCKET", max_bucket);
  visit("_MIN_LEVEL", min_level);
  visit("_MAX_LEVEL", max_level);
  visit("_MIN_ROW_ID", min_row_id);
  visit("_MAX_ROW_ID", max_row_id);
  visit("_TOTAL_BUCKETS", total_buckets);
  visit("_EXTRA_FILES", extra_files);
}

void ForEachField(MaybeConst<DeletionRange> auto& range, auto visit) {
  auto& [data_file, offset, length, cardinality] = range;
  visit("f0", data_file);
  visit("f1", offset);
  visit("f2", length);
  visit("_CARDINALITY", cardinality);
}

void ForEachField(MaybeConst<GlobalIndexMeta> auto& meta, auto visit) {
  auto& [first_row, last_row, field_id, extra_field_ids, index_meta, source_meta] = meta;
  visit("_ROW_RANGE_START", first_row);
  visit("_ROW_RANGE_END", last_row);
  visit("_INDEX_FIELD_ID", field_id);
  visit("_EXTRA_FIELD_IDS", extra_field_ids);
  visit("_INDEX_META", index_meta, Form::kBytes);
  visit("_SOURCE_META", source_meta, Form::kBytes);
}

void ForEachField(MaybeConst<IndexFileMeta> auto& file, auto visit) {
  auto& [type, name, size, rows, deletion_ranges, external_path, global] = file;
  visit("_INDEX_TYPE", type);
  visit("_FILE_NAME", name);
  visit("_FILE_SIZE", size);
  visit("_ROW_COUNT", rows);
  visit("_DELETIONS_VECTORS_RANGES", deletion_ranges);
  visit("_EXTERNAL_PATH", external_path);
  visit("_GLOBAL_INDEX", global);
}

// A member is one of these three, or else an integer or a string.
template <typename T>
concept RecordType = requires(T& record) { ForEachField(record, [](auto&&...) {}); };
template <typename T>
concept OptionalType = std::same_as<T, std::optional<typename T::value_type>>;
template <typename T>
concept ArrayType = std::same_as<T, std::vector<typename T::value_type>>;

// Calls visit(name, member, form) for the fields before the one named `first_absent`, or for all if
// none has that name. Returns the number visited.
size_t ForEachFieldBefore(std::string_view first_absent, RecordType auto& record, auto visit) {
  size_t count = 0;
  bool present = true;
  ForEachField(record, [&](const char* name, auto& member, Form form = Form::kPlain) {
    present &= name != first_absent;
    if (!present) return;
    visit(name, member, form);
    ++count;
  });
  return count;
}

}  // namespace lakevec
