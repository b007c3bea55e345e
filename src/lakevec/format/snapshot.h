// The file snapshot/snapshot-<id>, which describes one version of a table. Creating that file is
// what commits the version. A tag is a named copy of a snapshot's file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lakevec/format/properties.h"

namespace lakevec {

inline constexpr std::string_view kAppendCommit = "APPEND";
inline constexpr std::string_view kCompactCommit = "COMPACT";
inline constexpr std::string_view kOverwriteCommit = "OVERWRITE";

// Starts the commitUser of each of lakevec's snapshots.
inline constexpr std::string_view kCommitUserPrefix = "lakevec-";

// lakevec's own keys in Snapshot::properties, which other engines ignore. commit_ids.h and
// operations.h have more.
// The identity() of the snapshot that this one was built on.
inline constexpr const char* kParentProperty = "lakevec.parent";
// The ids, separated by commas, of the lost commits whose changes this one puts back.
inline constexpr const char* kRecoveredProperty = "lakevec.recovered";
// The index manifest's size in bytes, which Paimon does not record. Without the size, a file that
// was cut off between two Avro blocks would look complete.
inline constexpr const char* kIndexManifestSizeProperty = "lakevec.index-manifest-size";

struct Snapshot {
  int64_t id = 0;
  std::optional<std::string> uuid;
  int64_t schema_id = 0;
  std::string base_manifest_list;  // All of the previous snapshot's files.
  std::optional<int64_t> base_manifest_list_size;
  std::string delta_manifest_list;  // This commit's changes.
  std::optional<int64_t> delta_manifest_list_size;
  // The changes that streams read, if the commit has any. Later snapshots do not inherit them.
  std::optional<std::string> changelog_manifest_list;
  std::optional<int64_t> changelog_manifest_list_size;
  std::optional<std::string> index_manifest;
  std::string commit_user;
  int64_t commit_identifier = 0;
  std::string commit_kind;
  int64_t time_millis = 0;
  int64_t total_record_count = 0;  // Physical rows: deletion vectors are not subtracted.
  int64_t delta_record_count = 0;
  std::optional<int64_t> changelog_record_count;
  std::optional<int64_t> watermark;
  std::optional<std::string> statistics;
  std::optional<int64_t> next_row_id;
  Properties properties;  // Decode keeps only the properties whose values are text.

  // The value of a property. Empty if it is absent or, for Number, not an integer.
  std::optional<std::string> Text(const std::string& property) const;
  std::optional<int64_t> Number(const std::string& property) const;

  bool by_lakevec() const { return commit_user.starts_with(kCommitUserPrefix); }
  // Tells apart two snapshots that were written with the same id. Old engines write no uuid.
  std::string identity() const { return uuid.value_or(delta_manifest_list); }
  // As ==, but it also holds for the copy of a REST server, which drops the keys that it lacks.
  bool IsSameCommit(const Snapshot& other) const {
    return id == other.id && delta_manifest_list == other.delta_manifest_list;
  }

  std::string Encode() const;
  static Snapshot Decode(std::string_view json);

  bool operator==(const Snapshot&) const = default;
};

// How long a tag is kept. Paimon records the creation time by the creator's wall clock, with no
// zone (see civil_time.h).
struct TagLifetime {
  int64_t created_wall_millis = 0;
  int64_t retained_millis = 0;

  bool operator==(const TagLifetime&) const = default;
};

// The file of a tag that expires: the snapshot's JSON, with all its keys, and the lifetime.
std::string EncodeTag(std::string_view snapshot_json, const TagLifetime& lifetime);
// Empty if the tag is kept for ever.
std::optional<TagLifetime> DecodeTagLifetime(std::string_view json);

// The first snapshot that a streaming reader still needs, from its file under consumer/.
int64_t DecodeConsumer(std::string_view json);

}  // namespace lakevec
