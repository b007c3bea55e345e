// The file snapshot/snapshot-<id>, whose creation is the commit. A tag is a copy of one.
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

// lakevec's own properties, which other engines pass over.
inline constexpr const char* kCommitIdProperty = "lakevec.commit-id";
inline constexpr const char* kCommitRowsProperty = "lakevec.commit-rows";
// Without it, an index manifest that was cut off between two blocks would pass for whole.
inline constexpr const char* kIndexManifestSizeProperty = "lakevec.index-manifest-size";

struct Snapshot {
  int64_t id = 0;
  std::optional<std::string> uuid;
  int64_t schema_id = 0;
  std::string base_manifest_list;  // All of the previous snapshot's files.
  std::optional<int64_t> base_manifest_list_size;
  std::string delta_manifest_list;  // This commit's changes.
  std::optional<int64_t> delta_manifest_list_size;
  std::optional<std::string> changelog_manifest_list;
  std::optional<std::string> index_manifest;
  std::string commit_user;
  int64_t commit_identifier = 0;
  std::string commit_kind;
  int64_t time_millis = 0;
  int64_t total_record_count = 0;  // Physical rows: deletion vectors are not subtracted.
  int64_t delta_record_count = 0;
  std::optional<int64_t> watermark;
  std::optional<std::string> statistics;
  std::optional<int64_t> next_row_id;
  Properties properties;  // Those with text values.

  std::optional<int64_t> Number(const std::string& property) const;

  std::string Encode() const;
  static Snapshot Decode(std::string_view json);

  bool operator==(const Snapshot&) const = default;
};

// The first snapshot that a streaming reader still needs, from its file under consumer/.
int64_t DecodeConsumer(std::string_view json);

}  // namespace lakevec
