#include "lakevec/catalog/schema_changes.h"

#include <algorithm>

#include "lakevec/format/json.h"

namespace lakevec {
namespace {

const Field* FieldWithId(const Schema& schema, int32_t id) {
  const auto found = std::ranges::find(schema.fields, id, &Field::id);
  return found == schema.fields.end() ? nullptr : &*found;
}

std::optional<std::string> ValueOfOption(const Schema& schema, const std::string& key) {
  const auto found = schema.options.find(key);
  return found == schema.options.end() ? std::nullopt : std::optional(found->second);
}

// The options that differ, with their values in `next`, which lacks those that are removed.
std::map<std::string, std::optional<std::string>> ChangedOptions(const Schema& old,
                                                                 const Schema& next) {
  std::map<std::string, std::optional<std::string>> changed;
  for (const Schema* schema : {&old, &next}) {
    for (const auto& [key, unused] : schema->options) {
      const std::optional<std::string> value = ValueOfOption(next, key);
      if (value != ValueOfOption(old, key)) changed[key] = value;
    }
  }
  return changed;
}

Json ColumnChange(const char* action, const std::string& name) {
  return {{"action", action}, {"fieldNames", Json::array({name})}};
}

}  // namespace

std::string EncodeSchemaChanges(const Schema& old, const Schema& next) {
  Json changes = Json::array();
  auto options = ChangedOptions(old, next);
  for (const Field& field : old.fields) {
    const Field* kept = FieldWithId(next, field.id);
    if (kept == nullptr) {
      changes.push_back(ColumnChange("dropColumn", field.name));
    } else if (kept->type != field.type) {
      Fail(Errc::kUnsupported, "lakevec cannot change the type of '{}' through a REST catalog",
           field.name);
    } else if (kept->name != field.name) {
      changes.emplace_back(ColumnChange("renameColumn", field.name))["newName"] = kept->name;
      // The server renames the column in these itself, and may forbid setting them.
      options.erase("bucket-key");
      options.erase("sequence.field");
    }
  }
  const Json encoded = Json::parse(next.Encode());
  for (size_t i = 0; i < next.fields.size(); ++i) {
    if (FieldWithId(old, next.fields[i].id) != nullptr) continue;
    changes.emplace_back(ColumnChange("addColumn", next.fields[i].name))["dataType"] =
        encoded.at("fields").at(i).at("type");
  }
  for (const auto& [key, value] : options) {
    Json change = {{"action", value ? "setOption" : "removeOption"}, {"key", key}};
    PutOptional(change, "value", value);
    changes.push_back(std::move(change));
  }
  return WriteJson(changes);
}

bool ShowsSchemaChanges(const Schema& found, const Schema& old, const Schema& next) {
  const auto shows_fate = [&](const Field& before) {
    const Field* wanted = FieldWithId(next, before.id);
    const Field* actual = FieldWithId(found, before.id);
    if (wanted == nullptr) return actual == nullptr;
    return wanted->name == before.name || (actual != nullptr && actual->name == wanted->name);
  };
  // The server chooses a new column's id.
  const auto shows_if_new = [&](const Field& wanted) {
    if (FieldWithId(old, wanted.id) != nullptr) return true;
    const std::optional<size_t> column = found.Find(wanted.name);
    return column && found.fields[*column].type.ToString() == wanted.type.ToString();
  };
  return std::ranges::all_of(old.fields, shows_fate) &&
         std::ranges::all_of(next.fields, shows_if_new) &&
         std::ranges::all_of(ChangedOptions(old, next), [&](const auto& option) {
           return ValueOfOption(found, option.first) == option.second;
         });
}

}  // namespace lakevec
