#include "lakevec/table/schema/schema_rules.h"

#include <algorithm>
#include <array>
#include <set>

#include "lakevec/base/text.h"
#include "lakevec/table/schema/option_keys.h"

namespace lakevec {
namespace {

void CheckColumnName(const std::string& name) {
  constexpr std::array<std::string_view, 5> kReserved = {"_SEQUENCE_NUMBER", "_VALUE_KIND",
                                                         "_LEVEL", "_ROW_ID", "rowkind"};
  Require(!Trim(name).empty(), "a column has no name; name it or leave it out");
  Require(!name.starts_with("_KEY_") && std::ranges::count(kReserved, name) == 0,
          "Paimon reserves the column name '{}'; choose another", name);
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

// Checks a "fields.<columns>.<name>" key. Java reads <columns> as the text between the first two
// dots.
void CheckFieldKey(const Schema& schema, const std::string& key) {
  if (!key.starts_with("fields") || key == "fields.default-aggregate-function") return;
  const std::vector<std::string> components = SplitText(key, '.');
  Require(components.size() > 1, "Paimon reserves the option '{}'; choose another key", key);
  const std::vector<std::string> names = SplitText(components[1], ',');
  const std::string_view meant = ColumnsInKey(key, schema);
  for (const std::string& name : names) {
    if (schema.Find(name)) continue;
    Require(meant == components[1],
            "Paimon cannot read the option {}, since the name of column '{}' has a dot, and the "
            "table would have no column '{}'; rename column '{}' first",
            key, meant, name, meant);
    Fail(Errc::kInvalidArgument, "the option {} names a column '{}', which the table lacks", key,
         name);
  }
  Require(key.find(", ") == key.npos && key.find(" ,") == key.npos,
          "the option {} has a space beside a comma; remove it", key);
  const bool is_row = schema.fields[schema.IndexOf(names[0])].type.kind == TypeKind::kRow;
  Require(!is_row || names.size() > 1 || components.size() <= 3,
          "the option {} cannot name a field inside column '{}'", key, names[0]);
  Require(!key.ends_with(".map.storage-layout") ||
              schema.fields[schema.IndexOf(names[0])].type.kind == TypeKind::kMap,
          "the option {} needs a MAP column", key);
}

// Whether the option `key` can work on a column of this type.
bool SuitsOption(std::string_view key, const DataType& type) {
  const bool exact_number = type.is_integer() || type.kind == TypeKind::kDecimal;
  const bool temporal =
      type.is_timestamp() || type.kind == TypeKind::kDate || type.kind == TypeKind::kTime;
  if (key == "rowkind.field") return type.is_text();
  if (key == "vector-field") return type.kind == TypeKind::kVector;
  if (key == "record-level.time-field") {
    return type.is_timestamp() || type.kind == TypeKind::kInt || type.kind == TypeKind::kBigInt;
  }
  if (key == "pk-multivalue.index.columns") {
    return type.kind == TypeKind::kArray &&
           SuitsOption("pk-btree.index.columns", type.children[0].type);
  }
  if (key == "pk-btree.index.columns" || key == "pk-bitmap.index.columns") {
    return !type.is_nested() && !type.is_bytes();
  }
  if (key == "file-index.bsi.columns") return exact_number || temporal;
  if (key == "file-index.bloom-filter.columns") {
    return !type.is_nested() && type.kind != TypeKind::kBoolean && type.kind != TypeKind::kDecimal;
  }
  if (key == "file-index.bitmap.columns") {
    return !type.is_nested() && !type.is_bytes() && type.kind != TypeKind::kDecimal;
  }
  if (key == "file-index.range-bitmap.columns") {
    const int32_t finest = type.kind == TypeKind::kDecimal ? 18 : 6;
    const bool precise = type.kind == TypeKind::kDecimal || type.is_timestamp();
    return !type.is_nested() && !type.is_bytes() && !(precise && type.size > finest);
  }
  return true;
}

void CheckColumnList(const Schema& schema, const std::string& key, const std::string& list) {
  const bool takes_one = key == "rowkind.field" || key == "record-level.time-field";
  Require(!takes_one || list.find(',') == list.npos, "{} takes one column, not '{}'", key, list);
  std::set<std::string> seen;
  for (const std::string& entry : SplitText(list, ',')) {
    const std::string name = ListedColumn(key, entry);
    DataType type = schema.fields[WithErrorContext(key, [&] { return schema.IndexOf(name); })].type;
    Require(seen.insert(entry).second, "{}: column '{}' is named twice", key, entry);
    if (name != entry) {
      Require(type.kind == TypeKind::kMap && type.children[0].type.is_text(),
              "{}: column '{}' must be a map with text keys", key, name);
      type = DataType(type.children[1].type);
    }
    Require(SuitsOption(key, type), "{}: column '{}' {}", key, entry,
            key == "rowkind.field" ? "must be a string" : "cannot be " + type.ToString());
  }
}

void CheckOtherIndexes(const Definition& definition, const Options& options) {
  std::set<std::string> indexed;
  for (const char* kind : {"pk-btree", "pk-bitmap", "pk-multivalue", "pk-full-text"}) {
    const std::string key = fmt::format("{}.index.columns", kind);
    for (const std::string& column : options.List(key)) {
      Require(indexed.insert(column).second,
              "column '{}' cannot have two indexes; remove it from {}", column, key);
      Require(definition.options.deletion_vectors && definition.buckets != -1,
              "{} needs deletion-vectors.enabled=true and a fixed number of buckets", key);
    }
  }
  // These are file-index.<type>.columns, and file-index.<type>.<column>.<setting>.
  for (const auto& [key, value] : options.all()) {
    const std::vector<std::string> components = SplitText(key, '.');
    if (components[0] != "file-index" || components.size() < 3 || FindOptionKey(key) != nullptr)
      continue;
    const std::string list_key = fmt::format("file-index.{}.columns", components[1]);
    Require(components.size() != 4 || std::ranges::count(options.List(list_key), components[2]) > 0,
            "the option {} needs its column in {}", key, list_key);
  }
}

void CheckMergeOptions(const Definition& definition, const Options& options) {
  for (const std::string& column : definition.options.sequence_fields) {
    Require(!options.Find("fields." + column + ".aggregate-function"),
            "column '{}' is the sequence.field, so it cannot have an aggregate function", column);
  }
  if (definition.engine.kind() < MergeKind::kPartialUpdate) return;
  // MergeEngine passes over the functions of key columns, but Java must know them too.
  for (const std::string& column : definition.schema.primary_keys) {
    Require(!options.Find("fields." + column + ".aggregate-function"),
            "column '{}' is in the primary key, so it cannot have an aggregate function", column);
  }
}

void CheckChangelogOptions(const TableOptions& parsed, const Options& options) {
  Require(parsed.changelog_producer != ChangelogProducer::kInput ||
              parsed.merge_engine != MergeKind::kFirstRow,
          "merge-engine=first-row cannot have changelog-producer=input; use lookup");
  if (parsed.changelog_producer != ChangelogProducer::kLookup) return;
  Require(!options.Flag("streaming-read-overwrite"),
          "changelog-producer=lookup cannot be used with streaming-read-overwrite; remove one");
  Require(
      !options.Find("full-compaction.delta-commits"),
      "changelog-producer=lookup cannot be used with full-compaction.delta-commits; remove one");
}

void CheckRetention(const TableOptions& parsed, const Options& options) {
  Require(parsed.max_snapshots >= parsed.min_snapshots,
          "snapshot.num-retained.max is below snapshot.num-retained.min, {}; set both",
          parsed.min_snapshots);
  const int64_t fewest = options.Integer("changelog.num-retained.min", parsed.min_snapshots, 1);
  Require(options.Integer("changelog.num-retained.max", parsed.max_snapshots, 1) >= fewest,
          "changelog.num-retained.max is below changelog.num-retained.min, {}; set both", fewest);
}

// Refuses options that choose the snapshot of a read. Java accepts each only with a matching
// scan.mode, and only in certain combinations.
void RefuseReadPosition(const Options& options) {
  for (const char* key :
       {"scan.snapshot-id", "scan.tag-name", "scan.timestamp", "scan.timestamp-millis",
        "log.scan.timestamp-millis", "scan.watermark", "scan.version", "scan.creation-time-millis",
        "scan.file-creation-time-millis", "incremental-between", "incremental-between-timestamp",
        "incremental-to-auto-tag"}) {
    Require(!options.Find(key), "{} belongs to one read; it cannot be an option of the table", key);
  }
  for (const char* key : {"scan.mode", "log.scan"}) {
    options.OneOf(key, "default,latest-full,full,latest,compacted-full");
  }
}

// Refuses options that apply only to kinds of table or column that lakevec does not support.
void RefuseInapplicable(const Schema& schema, const Options& options) {
  for (const auto& [key, value] : options.all()) {
    const bool names_blobs = (key.starts_with("blob") || key.starts_with("video-")) &&
                             (key.ends_with("-field") || key.ends_with("-fields"));
    Require(!names_blobs && !key.starts_with("variant.shredding."),
            "{} is for a type of column that the table lacks", key);
  }
  Require(!options.Flag("clustering.incremental"),
          "clustering.incremental is for tables without a primary key");
  options.Integer("target-file-row-num", 1, 1, std::numeric_limits<int64_t>::max());
  if (!options.Flag("manifest-sort.enabled")) return;
  const std::optional<std::string> column = options.Find("manifest-sort.partition-field");
  Require(column ? std::ranges::count(schema.partition_keys, *column) > 0
                 : !schema.partition_keys.empty(),
          "manifest-sort.enabled needs a partition column to sort by");
}

}  // namespace

bool ListsColumns(std::string_view key) {
  const OptionKey* entry = FindOptionKey(key);
  return entry != nullptr ? entry->form == OptionForm::kColumns
                          : key.starts_with("file-index.") && key.ends_with(".columns");
}

std::string ListedColumn(std::string_view key, const std::string& entry) {
  return key.starts_with("file-index.") && entry.ends_with(']') ? entry.substr(0, entry.find('['))
                                                                : entry;
}

void CheckJavaRules(const Definition& definition) {
  const Schema& schema = definition.schema;
  const Options options(schema.options);
  for (const Field& field : schema.fields) {
    CheckColumnName(field.name);
    CheckRowFields(field.name, field.type);
  }
  for (const auto& [key, value] : schema.options) {
    CheckFieldKey(schema, key);
    if (ListsColumns(key)) CheckColumnList(schema, key, value);
  }
  CheckOtherIndexes(definition, options);
  CheckMergeOptions(definition, options);
  CheckChangelogOptions(definition.options, options);
  CheckRetention(definition.options, options);
  RefuseReadPosition(options);
  RefuseInapplicable(schema, options);
}

}  // namespace lakevec
