#include "lakevec/format/snapshot.h"

#include <algorithm>
#include <cmath>

#include "lakevec/base/text.h"
#include "lakevec/format/civil_time.h"
#include "lakevec/format/file_name.h"
#include "lakevec/format/json.h"

namespace lakevec {

constexpr int kSnapshotVersion = 3;

std::optional<std::string> Snapshot::Text(const std::string& property) const {
  const auto found = properties.find(property);
  return found == properties.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> Snapshot::Number(const std::string& property) const {
  return ParseInt(Text(property).value_or(""));
}

std::string Snapshot::Encode() const {
  Json json = {{"version", kSnapshotVersion}, {"id", id}};
  PutOptional(json, "uuid", uuid);
  json["schemaId"] = schema_id;
  json["baseManifestList"] = base_manifest_list;
  PutOptional(json, "baseManifestListSize", base_manifest_list_size);
  json["deltaManifestList"] = delta_manifest_list;
  PutOptional(json, "deltaManifestListSize", delta_manifest_list_size);
  PutOptional(json, "changelogManifestList", changelog_manifest_list);
  PutOptional(json, "changelogManifestListSize", changelog_manifest_list_size);
  PutOptional(json, "indexManifest", index_manifest);
  json["commitUser"] = commit_user;
  json["commitIdentifier"] = commit_identifier;
  json["commitKind"] = commit_kind;
  json["timeMillis"] = time_millis;
  json["totalRecordCount"] = total_record_count;
  json["deltaRecordCount"] = delta_record_count;
  PutOptional(json, "changelogRecordCount", changelog_record_count);
  PutOptional(json, "watermark", watermark);
  PutOptional(json, "statistics", statistics);
  if (!properties.empty()) json["properties"] = properties;
  PutOptional(json, "nextRowId", next_row_id);
  return WriteJson(json, 2);
}

Snapshot Snapshot::Decode(std::string_view text) {
  return ReadJson(text, Errc::kCorrupt, [](const Json& json) {
    const int version = GetOptional<int>(json, "version").value_or(1);
    if (version > kSnapshotVersion) {
      Fail(Errc::kUnsupported, "snapshot version {} is not supported", version);
    }
    Snapshot snapshot{
        .id = GetInteger<int64_t>(json, "id"),
        .uuid = GetOptional<std::string>(json, "uuid"),
        .schema_id = GetInteger<int64_t>(json, "schemaId"),
        .base_manifest_list = json.at("baseManifestList"),
        .base_manifest_list_size = GetOptional<int64_t>(json, "baseManifestListSize"),
        .delta_manifest_list = json.at("deltaManifestList"),
        .delta_manifest_list_size = GetOptional<int64_t>(json, "deltaManifestListSize"),
        .changelog_manifest_list = GetOptional<std::string>(json, "changelogManifestList"),
        .changelog_manifest_list_size = GetOptional<int64_t>(json, "changelogManifestListSize"),
        .index_manifest = GetOptional<std::string>(json, "indexManifest"),
        .commit_user = json.at("commitUser"),
        .commit_identifier = GetInteger<int64_t>(json, "commitIdentifier"),
        .commit_kind = json.at("commitKind"),
        .time_millis = GetInteger<int64_t>(json, "timeMillis"),
        .total_record_count = GetOptional<int64_t>(json, "totalRecordCount").value_or(0),
        .delta_record_count = GetOptional<int64_t>(json, "deltaRecordCount").value_or(0),
        .changelog_record_count = GetOptional<int64_t>(json, "changelogRecordCount"),
        .watermark = GetOptional<int64_t>(json, "watermark"),
        .statistics = GetOptional<std::string>(json, "statistics"),
        .next_row_id = GetOptional<int64_t>(json, "nextRowId")};
    const Json properties = json.value("properties", Json());
    for (const auto& property : properties.items()) {
      if (property.value().is_string()) snapshot.properties[property.key()] = property.value();
    }
    if (snapshot.id < 1 || snapshot.id == std::numeric_limits<int64_t>::max()) {
      Fail(Errc::kCorrupt, "the snapshot's id is {}", snapshot.id);
    }
    CheckFileName(snapshot.base_manifest_list);
    CheckFileName(snapshot.delta_manifest_list);
    for (const auto& name :
         {snapshot.changelog_manifest_list, snapshot.index_manifest, snapshot.statistics}) {
      if (name) CheckFileName(*name);
    }
    return snapshot;
  });
}

// Java writes the time as [year, month, day, hour, minute, second, nanosecond], without trailing
// zeros after the minute, and the duration in seconds.
std::string EncodeTag(std::string_view snapshot_json, const TagLifetime& lifetime) {
  return ReadJson(snapshot_json, Errc::kCorrupt, [&](Json json) {
    const CivilTime time = CivilTime::FromMillis(lifetime.created_wall_millis);
    json["tagCreateTime"] = {time.year,
                             time.month,
                             time.day,
                             time.hour,
                             time.minute,
                             time.second,
                             time.millis * 1'000'000};
    json["tagTimeRetained"] = static_cast<double>(lifetime.retained_millis) / 1000;
    return WriteJson(json, 2);
  });
}

std::optional<TagLifetime> DecodeTagLifetime(std::string_view text) {
  return ReadJson(text, Errc::kCorrupt, [](const Json& json) -> std::optional<TagLifetime> {
    auto fields = GetOptional<std::vector<int32_t>>(json, "tagCreateTime");
    const auto seconds = GetOptional<double>(json, "tagTimeRetained");
    if (!fields || !seconds) return std::nullopt;
    std::vector<int32_t>& f = *fields;
    f.resize(7);
    const CivilTime time{f[0], f[1], f[2], f[3], f[4], f[5], f[6] / 1'000'000};
    if (!time.IsValid()) Fail(Errc::kCorrupt, "tagCreateTime is not a time");
    return TagLifetime{time.ToMillis(), std::llround(std::clamp(*seconds, 0.0, 1e15) * 1000)};
  });
}

int64_t DecodeConsumer(std::string_view text) {
  return ReadJson(text, Errc::kCorrupt,
                  [](const Json& json) { return GetInteger<int64_t>(json, "nextSnapshot"); });
}

}  // namespace lakevec
