#include "lakevec/format/schema.h"

#include <algorithm>

#include "lakevec/base/system.h"
#include "lakevec/base/text.h"
#include "lakevec/format/json.h"

namespace lakevec {
namespace {

constexpr int kSchemaVersion = 3;

Json EncodeFields(const std::vector<Field>& fields);
std::vector<Field> DecodeFields(const Json& json);

Json EncodeType(const DataType& type) {
  if (!type.is_nested()) return type.ToString();
  Json json = {{"type", std::string(TypeKeyword(type.kind)) + (type.nullable ? "" : " NOT NULL")}};
  if (type.kind == TypeKind::kRow) {
    json["fields"] = EncodeFields(type.children);
  } else if (type.kind == TypeKind::kMap) {
    json["key"] = EncodeType(type.children[0].type);
    json["value"] = EncodeType(type.children[1].type);
  } else {
    json["element"] = EncodeType(type.children[0].type);
    if (type.kind == TypeKind::kVector) json["length"] = type.size;
  }
  return json;
}

DataType DecodeType(const Json& json) {
  if (json.is_string()) return DataType::Parse(json.get<std::string>());
  const auto name = json.at("type").get<std::string>();
  const auto is = [&](TypeKind kind) { return name.starts_with(TypeKeyword(kind)); };
  const auto child = [&](const char* key) { return Field{.type = DecodeType(json.at(key))}; };
  // Some writers spell out the whole type here, so only its end says whether it may be null.
  DataType type{.nullable = !name.ends_with("NOT NULL")};
  if (is(TypeKind::kRow)) {
    type.kind = TypeKind::kRow;
    type.children = DecodeFields(json.at("fields"));
  } else if (is(TypeKind::kMap)) {
    type.kind = TypeKind::kMap;
    type.children = {child("key"), child("value")};
  } else if (is(TypeKind::kVector)) {
    type.kind = TypeKind::kVector;
    type.children = {child("element")};
    type.size = GetInteger<int32_t>(json, "length");
  } else if (is(TypeKind::kArray) || is(TypeKind::kMultiset)) {
    type.kind = is(TypeKind::kArray) ? TypeKind::kArray : TypeKind::kMultiset;
    type.children = {child("element")};
  } else {
    return DataType::Parse(name);
  }
  return type;
}

Json EncodeFields(const std::vector<Field>& fields) {
  Json array = Json::array();
  for (const Field& field : fields) {
    Json json = {{"id", field.id}, {"name", field.name}, {"type", EncodeType(field.type)}};
    if (!field.description.empty()) json["description"] = field.description;
    if (!field.default_value.empty()) json["defaultValue"] = field.default_value;
    array.push_back(std::move(json));
  }
  return array;
}

std::vector<Field> DecodeFields(const Json& json) {
  std::vector<Field> fields;
  for (const Json& item : json) {
    const auto name = item.at("name").get<std::string>();
    fields.push_back({GetInteger<int32_t>(item, "id"), name,
                      WithErrorContext(fmt::format("column '{}'", name),
                                       [&] { return DecodeType(item.at("type")); }),
                      GetOptional<std::string>(item, "description").value_or(""),
                      GetOptional<std::string>(item, "defaultValue").value_or("")});
  }
  return fields;
}

void NumberRowFields(DataType& type, int32_t& highest_id) {
  for (Field& child : type.children) {
    if (type.kind == TypeKind::kRow) child.id = ++highest_id;
    NumberRowFields(child.type, highest_id);
  }
}

}  // namespace

std::optional<size_t> Schema::Find(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found == fields.end()) return std::nullopt;
  return found - fields.begin();
}

size_t Schema::IndexOf(std::string_view name) const {
  if (const auto index = Find(name)) return *index;
  std::vector<std::string> names;
  for (const Field& field : fields) names.push_back(field.name);
  Fail(Errc::kInvalidArgument, "unknown column '{}'; {}", name, Suggest(name, names));
}

std::vector<size_t> Schema::IndexesOf(std::span<const std::string> names) const {
  std::vector<size_t> indexes;
  for (const std::string& name : names) indexes.push_back(IndexOf(name));
  return indexes;
}

void Schema::AddField(std::string name, DataType type) {
  fields.push_back({++highest_field_id, std::move(name), std::move(type)});
  NumberRowFields(fields.back().type, highest_field_id);
}

Schema Schema::Successor() const {
  Schema next = *this;
  ++next.id;
  next.time_millis = NowMillis();
  return next;
}

std::string Schema::Encode() const {
  Json json = {{"version", kSchemaVersion},
               {"id", id},
               {"fields", EncodeFields(fields)},
               {"highestFieldId", highest_field_id},
               {"partitionKeys", partition_keys},
               {"primaryKeys", primary_keys},
               {"options", options}};
  PutOptional(json, "comment", comment);
  json["timeMillis"] = time_millis;
  return WriteJson(json, 2);
}

Schema Schema::Decode(std::string_view text) {
  return ReadJson(text, Errc::kCorrupt, [](const Json& json) {
    const int version = GetOptional<int>(json, "version").value_or(1);
    if (version > kSchemaVersion)
      Fail(Errc::kUnsupported, "schema version {} is not supported", version);
    Schema schema{.id = GetInteger<int64_t>(json, "id"),
                  .fields = DecodeFields(json.at("fields")),
                  .highest_field_id = GetInteger<int32_t>(json, "highestFieldId"),
                  .partition_keys = json.at("partitionKeys"),
                  .primary_keys = json.at("primaryKeys"),
                  .options = ToProperties(json.at("options"), Errc::kCorrupt),
                  .comment = GetOptional<std::string>(json, "comment"),
                  .time_millis = GetOptional<int64_t>(json, "timeMillis").value_or(0)};
    if (version <= 1) schema.options.try_emplace("bucket", "1");
    if (version <= 2) schema.options.try_emplace("file.format", "orc");
    return schema;
  });
}

}  // namespace lakevec
