#include "lakevec/table/schema/definition.h"

#include <arrow/type.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/format/file_name.h"
#include "lakevec/table/schema/features.h"

namespace lakevec {
namespace {

constexpr int32_t kSequenceFieldId = 2147483646;
constexpr int32_t kKindFieldId = 2147483645;

void CheckType(const std::string& column, const DataType& type, bool top_level) {
  if (type.kind == TypeKind::kVector) {
    if (!top_level) Fail(Errc::kUnsupported, "column '{}' has a VECTOR inside it", column);
    if (type.size < 1 || static_cast<size_t>(type.size) > kMaxDimension) {
      Fail(Errc::kUnsupported, "column '{}' has {} dimensions; the limits are 1 and {}", column,
           type.size, kMaxDimension);
    }
  } else if (type.is_blob()) {
    Fail(Errc::kUnsupported, "column '{}': the type BLOB is not supported here", column);
  } else if (type.is_timestamp() && type.size > 9) {
    Fail(Errc::kInvalidArgument, "column '{}' is {}; the finest is 9", column, type.ToString());
  }
  for (const Field& child : type.children) CheckType(column, child.type, false);
}

bool IsOn(const Schema& schema, const std::string& option) {
  return Lower(Trim(Options(schema.options).Text(option, ""))) == "true";
}

bool HasDataEvolution(const Schema& schema) {
  return schema.primary_keys.empty() && IsOn(schema, "data-evolution.enabled");
}

// Validates `schema` before the other members of Definition are derived from it.
Schema Checked(Schema schema) {
  RefuseUnsupportedOptions(schema.options, Access::kRead);
  const bool evolves = HasDataEvolution(schema);
  if (!evolves) RefuseUnsupportedOptions(schema.options, Access::kReadWithoutEvolution);
  std::set<std::string_view> names;
  for (const Field& field : schema.fields) {
    if (!names.insert(field.name).second) {
      Fail(Errc::kInvalidArgument, "two columns are named '{}'", field.name);
    }
    // Such a BLOB is in files of its own, so the other columns can be read without it.
    if (!evolves || !field.type.is_blob()) CheckType(field.name, field.type, true);
  }
  return schema;
}

ColumnSet KeyColumns(const Schema& schema, const char* role,
                     const std::vector<std::string>& names) {
  ColumnSet set{WithErrorContext(role, [&] { return schema.IndexesOf(names); })};
  for (const size_t index : set.indexes) {
    const Field& field = schema.fields[index];
    if (field.type.is_nested()) {
      Fail(Errc::kInvalidArgument, "{}: column '{}' is {}, which cannot be part of a key", role,
           field.name, field.type.ToString());
    }
    if (std::ranges::count(set.indexes, index) > 1) {
      Fail(Errc::kInvalidArgument, "{}: column '{}' is named twice", role, field.name);
    }
    set.types.push_back(field.type);
  }
  return set;
}

std::vector<std::string> Without(std::vector<std::string> names,
                                 const std::vector<std::string>& others) {
  std::erase_if(names,
                [&](const std::string& name) { return std::ranges::count(others, name) > 0; });
  return names;
}

}  // namespace

std::vector<Field> StoredFields(const Schema& schema) {
  std::vector<Field> fields = schema.fields;
  fields.push_back({kSequenceFieldId, "_SEQUENCE_NUMBER", {TypeKind::kBigInt, false}});
  fields.push_back({kKindFieldId, "_VALUE_KIND", {TypeKind::kTinyInt, false}});
  return fields;
}

std::vector<Field> WrittenFields(const Schema& written_as, const DataFileMeta& file) {
  std::vector<Field> fields;
  if (file.write_columns) {
    for (const std::string& name : *file.write_columns) {
      const auto field = std::ranges::find(written_as.fields, name, &Field::name);
      if (field != written_as.fields.end()) fields.push_back(*field);  // Others are system columns.
    }
    return fields;
  }
  fields = written_as.fields;
  if (IsOn(written_as, "data-evolution.write-cols-optimization.enabled")) {
    const bool has_vector_files = written_as.options.contains("vector.file.format");
    std::erase_if(fields, [&](const Field& field) {
      return field.type.is_blob() || (has_vector_files && field.type.kind == TypeKind::kVector);
    });
  }
  return fields;
}

Definition::Definition(Schema table_schema)
    : schema(Checked(std::move(table_schema))),
      evolves(HasDataEvolution(schema)),
      options(TableOptions::Parse(schema.options)),
      stored(StoredFields(schema)),
      primary_key(KeyColumns(schema, "primary key", schema.primary_keys)),
      partition(KeyColumns(schema, "partition key", schema.partition_keys)),
      buckets(options.buckets),
      partition_naming{options.default_partition_name, options.legacy_partition_names},
      engine(schema, options),
      unique_above_level0(!is_append() &&
                          (options.deletion_vectors || engine.kind() == MergeKind::kFirstRow)),
      index(IndexDefinition::Resolve(schema, options)) {
  for (const size_t column : partition.indexes) {
    if (!CanNamePartition(stored[column].type, partition_naming)) {
      Fail(Errc::kUnsupported, "partitioning by column '{}' of type {} is not supported",
           stored[column].name, stored[column].type.ToString());
    }
  }
  if (is_append()) return;
  const std::vector<std::string> key_names = Without(schema.primary_keys, schema.partition_keys);
  if (key_names.empty()) {
    Fail(Errc::kInvalidArgument, "the primary key needs a column that is not a partition column");
  }
  key = KeyColumns(schema, "primary key", key_names);
  const std::vector<std::string>& bucket_names = options.bucket_key;
  bucket_key = bucket_names.empty() ? key : KeyColumns(schema, "bucket-key", bucket_names);
  if (const auto strays = Without(bucket_names, key_names); !strays.empty()) {
    Fail(Errc::kInvalidArgument,
         "bucket-key: column '{}' must be in the primary key, and not a partition column",
         strays[0]);
  }
}

void Definition::RequireKey(std::string_view what) const {
  if (is_append())
    Fail(Errc::kUnsupported, "{} needs a primary key, but this is an append table", what);
}

void Definition::CheckWritable() const {
  RequireKey("changing a table");
  RefuseUnsupportedOptions(schema.options, Access::kWrite);
  Require(options.write_error.empty(), "{}; set the option to write the table",
          options.write_error);
  if (buckets <= 0) {
    Fail(Errc::kUnsupported, "lakevec cannot write a table with bucket={}; it needs a fixed number",
         buckets);
  }
  if (const auto strays = Without(schema.partition_keys, schema.primary_keys); !strays.empty()) {
    Fail(Errc::kUnsupported,
         "the partition column '{}' is not in the primary key, so a key could move between "
         "partitions, which needs a table-wide index that lakevec lacks; add it to the primary key",
         strays[0]);
  }
  for (const Field& field : schema.fields) {
    if (!field.default_value.empty()) {
      Fail(Errc::kUnsupported, "lakevec cannot write column '{}', which has a defaultValue",
           field.name);
    }
  }
  WithErrorContext("data-file.prefix",
                   [&] { CheckFileName(options.data_file_prefix + "0", Errc::kInvalidArgument); });
  if (options.changelog_producer != ChangelogProducer::kNone) {
    if (Lower(Trim(options.changelog_format)) != "parquet") {
      Fail(Errc::kUnsupported,
           "lakevec cannot write a table with the option changelog-file.format={}",
           options.changelog_format);
    }
    WithErrorContext("changelog-file.prefix", [&] {
      CheckFileName(options.changelog_file_prefix + "0", Errc::kInvalidArgument);
    });
  }
  if (std::ranges::count(SplitText(options.data_folder, '/'), "..") > 0) {
    Fail(Errc::kInvalidArgument, "data-file.path-directory leads out of the table's folder");
  }
  if (index) index->ToBuildOptions();
}

bool Definition::IsWritable() const try {
  CheckWritable();
  return true;
} catch (const Error&) {
  return false;
}

bool Definition::hashes_keys() const {
  return !is_append() && buckets > 0 && Lower(options.bucket_function) == "default";
}

std::shared_ptr<arrow::Schema> Definition::ArrowSchema(std::span<const size_t> indexes) const {
  arrow::FieldVector fields;
  for (const size_t column : indexes) fields.push_back(ToResultField(stored[column]));
  return arrow::schema(std::move(fields));
}

std::vector<size_t> Definition::Select(const std::optional<std::vector<std::string>>& names) const {
  if (names) return schema.IndexesOf(*names);
  std::vector<size_t> all(width());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace lakevec
