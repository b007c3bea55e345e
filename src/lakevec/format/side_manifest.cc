#include "lakevec/format/side_manifest.h"

#include <algorithm>

#include "lakevec/format/file_name.h"
#include "lakevec/format/json.h"
#include "lakevec/io/checksum.h"

namespace lakevec {
namespace {

std::string ChecksumLine(std::string_view line) { return fmt::format("\n{:08x}\n", Crc32(line)); }

Json SegmentToJson(const SideSegment& segment) {
  Json sources = Json::array();
  for (const SideSource& source : segment.sources) {
    sources.push_back({{"path", source.path}, {"rows", source.rows}, {"bytes", source.bytes}});
    if (source.first > 0) sources.back()["first"] = source.first;
  }
  Json json = {{"name", segment.name},         {"bytes", segment.bytes},
               {"checksum", segment.checksum}, {"vectors", segment.vectors},
               {"sources", sources},           {"calibration", segment.calibration}};
  PutOptional(json, "external_path", segment.external_path);
  return json;
}

Json ColumnToJson(const SideColumn& column) {
  Json segments = Json::array();
  for (const SideSegment& segment : column.segments) segments.push_back(SegmentToJson(segment));
  Json json = {{"field_id", column.field_id}, {"dimension", column.dim},
               {"metric", column.metric},     {"index", column.type},
               {"options", column.options},   {"segments", segments}};
  if (column.is_global) json["global"] = true;
  if (column.is_table_wide) json["table_wide"] = true;
  return json;
}

SideSegment SegmentFromJson(const Json& json) {
  SideSegment segment{.name = json.at("name"),
                      .bytes = GetInteger<int64_t>(json, "bytes"),
                      .checksum = static_cast<uint32_t>(GetInteger<int64_t>(json, "checksum")),
                      .vectors = GetInteger<int64_t>(json, "vectors"),
                      .calibration = ToProperties(json.at("calibration"), Errc::kCorrupt),
                      .external_path = GetOptional<std::string>(json, "external_path")};
  if (!segment.name.empty()) CheckFileName(segment.name, Errc::kCorrupt);
  int64_t rows = 0;
  for (const Json& item : json.at("sources")) {
    const SideSource& source = segment.sources.emplace_back(SideSource{
        item.at("path"), GetInteger<int32_t>(item, "rows"), GetInteger<int64_t>(item, "bytes"),
        GetOptional<int32_t>(item, "first").value_or(0)});
    rows += source.rows;
    if (source.rows <= 0 || source.first < 0 || !std::in_range<int32_t>(rows) ||
        segment.bytes < 0) {
      Fail(Errc::kCorrupt, "a segment has an impossible size");
    }
  }
  return segment;
}

SideColumn ColumnFromJson(const Json& json) {
  SideColumn column{.field_id = GetInteger<int32_t>(json, "field_id"),
                    .dim = GetInteger<int32_t>(json, "dimension"),
                    .metric = json.at("metric"),
                    .type = json.at("index"),
                    .options = ToProperties(json.at("options"), Errc::kCorrupt),
                    .is_global = json.value("global", false),
                    .is_table_wide = json.value("table_wide", false)};
  if (column.is_text() ? !column.options.contains(kLanguageKey) : column.dim < 1)
    Fail(Errc::kCorrupt, "a column lacks its language or its dimension");
  for (const Json& segment : json.at("segments")) {
    column.segments.push_back(SegmentFromJson(segment));
  }
  return column;
}

}  // namespace

uint32_t SideSegment::ordinals() const {
  uint32_t rows = 0;
  for (const SideSource& source : sources) rows += source.rows;
  return rows;
}

std::string SideColumn::Encode() const { return WriteJson(ColumnToJson(*this)); }

SideColumn SideColumn::Decode(std::string_view json) {
  return ReadJson(json, Errc::kCorrupt, ColumnFromJson);
}

const SideColumn* SideManifest::Find(int32_t field_id) const {
  const auto found = std::ranges::find(columns, field_id, &SideColumn::field_id);
  return found == columns.end() ? nullptr : &*found;
}

std::string SideManifest::Encode() const {
  Json all = Json::array();
  for (const SideColumn& column : columns) all.push_back(ColumnToJson(column));
  const std::string line = WriteJson(
      {{"version", kVersion}, {"table_id", table_id}, {"location", location}, {"columns", all}});
  return line + ChecksumLine(line);
}

SideManifest SideManifest::Decode(std::string_view bytes) {
  const std::string_view line = bytes.substr(0, bytes.find('\n'));
  if (bytes.substr(line.size()) != ChecksumLine(line))
    Fail(Errc::kCorrupt, "its checksum is wrong");
  return ReadJson(line, Errc::kCorrupt, [](const Json& json) {
    if (const auto version = GetInteger<int32_t>(json, "version"); version > kVersion) {
      Fail(Errc::kUnsupported, "it has version {}, but this lakevec reads only up to {}", version,
           kVersion);
    }
    SideManifest manifest{json.at("table_id"), json.at("location")};
    for (const Json& column : json.at("columns")) {
      if (manifest.columns.emplace_back(ColumnFromJson(column)).is_global) {
        Fail(Errc::kCorrupt, "it lists a global index");
      }
    }
    return manifest;
  });
}

}  // namespace lakevec
