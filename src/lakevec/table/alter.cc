#include "lakevec/table/alter.h"

#include <algorithm>
#include <array>
#include <set>

#include "lakevec/base/system.h"
#include "lakevec/base/text.h"
#include "lakevec/table/commit.h"
#include "lakevec/table/table_options.h"

namespace lakevec {
namespace {

constexpr std::string_view kFieldsPrefix = "fields.";
constexpr std::string_view kDefaultFunctionKey = "fields.default-aggregate-function";

// Whether an option's value is a list of columns.
bool ListsColumns(std::string_view key) {
  constexpr std::array<std::string_view, 5> kKeys = {
      "bucket-key", "sequence.field", "rowkind.field", "record-level.time-field",
      "partial-update.remove-record-on-sequence-group"};
  return std::ranges::count(kKeys, key) > 0 || key.ends_with(".sequence-group") ||
         key.ends_with(".columns");
}

// The text between "fields." and the next dot: one column, or a sequence group's several.
std::string_view ColumnsInKey(std::string_view key) {
  if (!key.starts_with(kFieldsPrefix) || key == kDefaultFunctionKey) return {};
  key.remove_prefix(kFieldsPrefix.size());
  return key.substr(0, key.find('.'));
}

bool Lists(std::string_view list, const std::string& name) {
  return std::ranges::count(Split(list, ','), name) > 0;
}

std::string Renamed(std::string_view list, const std::string& from, const std::string& to) {
  std::vector<std::string> names = Split(list, ',');
  std::ranges::replace(names, from, to);
  return Join(names, ",");
}

void CheckName(const std::string& name) {
  constexpr std::array<std::string_view, 5> kReserved = {"_SEQUENCE_NUMBER", "_VALUE_KIND",
                                                         "_LEVEL", "_ROW_ID", "rowkind"};
  if (Trim(name).empty()) {
    Fail(Errc::kInvalidArgument, "a column has no name; name it or leave it out");
  }
  if (name.starts_with("_KEY_") || std::ranges::count(kReserved, name) > 0) {
    Fail(Errc::kInvalidArgument, "Paimon reserves the column name '{}'; choose another", name);
  }
}

void CheckRowFields(const std::string& column, const DataType& type) {
  std::set<std::string_view> names;
  for (const Field& child : type.children) {
    if (type.kind == TypeKind::kRow &&
        (Trim(child.name).empty() || !names.insert(child.name).second)) {
      Fail(Errc::kInvalidArgument, "column '{}' has a field whose name, '{}', is blank or repeated",
           column, child.name);
    }
    CheckRowFields(column, child.type);
  }
}

// What Java checks of any schema, beyond what Definition does.
void CheckNames(const Schema& schema) {
  for (const Field& field : schema.fields) {
    CheckName(field.name);
    CheckRowFields(field.name, field.type);
  }
  for (const auto& [key, value] : schema.options) {
    if (ColumnsInKey(key).empty()) continue;
    for (const std::string& name : Split(ColumnsInKey(key), ',')) {
      if (schema.Find(name)) continue;
      Fail(Errc::kInvalidArgument,
           "the option {} names a column '{}', which the table lacks; a "
           "column that an option names can have no dot or comma in its name",
           key, name);
    }
  }
  if (const auto found = schema.options.find("rowkind.field"); found != schema.options.end()) {
    const size_t column = Naming(found->first, [&] { return schema.IndexOf(found->second); });
    if (!schema.fields[column].type.is_text()) {
      Fail(Errc::kInvalidArgument, "rowkind.field: column '{}' must be a string", found->second);
    }
  }
}

void Alter(Context& context, Table& table,
           const std::function<void(const Definition&, Schema&)>& change) {
  const auto lock = table.LockForWriting(context);
  for (Backoff backoff(table.Latest()->definition->options);; backoff.Wait(context)) {
    const auto old = table.Latest()->definition;
    Schema schema = old->schema;
    ++schema.id;
    schema.time_millis = NowMillis();
    change(*old, schema);
    CheckNames(schema);
    const Definition checked(schema);
    if (table.store()->files().CreateIfAbsent(table.store()->SchemaPath(schema.id),
                                              schema.Encode())) {
      return table.NoteChange();
    }
  }
}

// Payloads record neither the column's name nor the options that were set under it.
void RefuseIfFixed(const Definition& definition, size_t column, std::string_view action) {
  const bool indexed = definition.index && definition.index->column == column;
  if (indexed || std::ranges::count(definition.partition.indexes, column) > 0) {
    Fail(Errc::kInvalidArgument, "cannot {} column '{}': it is {}", action,
         definition.stored[column].name, indexed ? "the indexed column" : "a partition column");
  }
}

}  // namespace

void CheckNewSchema(const Schema& schema) {
  CheckNames(schema);
  const Definition definition(schema);
  definition.CheckWritable();
  CheckOptionValues(definition.options);
}

void AddColumn(Context& context, Table& table, const std::string& name, const DataType& type) {
  if (!type.nullable) {
    Fail(Errc::kInvalidArgument,
         "the new column '{}' must allow nulls, which existing rows will have", name);
  }
  Alter(context, table,
        [&](const Definition& /*old*/, Schema& schema) { schema.AddField(name, type); });
}

void RenameColumn(Context& context, Table& table, const std::string& name,
                  const std::string& new_name) {
  Alter(context, table, [&](const Definition& old, Schema& schema) {
    const size_t column = schema.IndexOf(name);
    RefuseIfFixed(old, column, "rename");
    schema.fields[column].name = new_name;
    std::ranges::replace(schema.primary_keys, name, new_name);
    schema.options.clear();
    for (auto [key, value] : std::vector<std::pair<std::string, std::string>>(
             old.schema.options.begin(), old.schema.options.end())) {
      if (ListsColumns(key) && Lists(value, name)) value = Renamed(value, name, new_name);
      if (const std::string list(ColumnsInKey(key)); Lists(list, name)) {
        key.replace(kFieldsPrefix.size(), list.size(), Renamed(list, name, new_name));
      }
      schema.options[key] = value;
    }
  });
}

void DropColumn(Context& context, Table& table, const std::string& name) {
  Alter(context, table, [&](const Definition& old, Schema& schema) {
    const size_t column = schema.IndexOf(name);
    RefuseIfFixed(old, column, "drop");
    if (std::ranges::count(schema.primary_keys, name) > 0) {
      Fail(Errc::kInvalidArgument, "cannot drop column '{}': it is in the primary key", name);
    }
    for (const auto& [key, value] : old.schema.options) {
      const bool own = Lists(ColumnsInKey(key), name);
      if (ListsColumns(key) && (own || Lists(value, name))) {
        Fail(Errc::kInvalidArgument, "cannot drop column '{}': the option {} uses it", name, key);
      }
      if (own) schema.options.erase(key);
    }
    schema.fields.erase(schema.fields.begin() + static_cast<ptrdiff_t>(column));
  });
}

WriteResult AddIndex(Context& context, Table& table, IndexRequest request) {
  Alter(context, table, [&](const Definition& old, Schema& schema) {
    if (old.index) {
      Fail(Errc::kAlreadyExists,
           "column '{}' already has the table's one vector index; compact builds "
           "whatever it lacks",
           old.stored[old.index->column].name);
    }
    if (request.type == "none") Fail(Errc::kInvalidArgument, "'none' is not a type of index");
    if (request.column.empty()) {
      const std::optional<size_t> only = old.vector_column();
      if (!only) {
        Fail(Errc::kInvalidArgument,
             "the table has no VECTOR<FLOAT> column, or several; name the one to index");
      }
      request.column = old.stored[*only].name;
    }
    schema.IndexOf(request.column);
    if (!request.metric.empty()) schema.options.erase(MetricKey(request.column));
    DeclareIndex(request, schema);
    Definition(schema).CheckWritable();
  });
  return Compact(context, table, /*full=*/false);
}

}  // namespace lakevec
