#include "lakevec/table/write/alter.h"

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/table/compact/recovery.h"
#include "lakevec/table/schema/new_options.h"
#include "lakevec/table/schema/option_keys.h"
#include "lakevec/table/schema/schema_rules.h"
#include "lakevec/table/schema/vector_field.h"
#include "lakevec/table/upkeep/upkeep.h"

namespace lakevec {
namespace {

void AlterTable(Context& context, Table& table, const SchemaEdit& change) {
  WriteTurn::Run(context, table, [&](WriteTurn& turn) { Alter(context, turn, change); });
}

// Whether the comma-separated `list` names `column`. `list` is the value of the option `key`, or a
// part of that key.
bool Lists(std::string_view key, std::string_view list, const std::string& column) {
  return std::ranges::any_of(SplitText(list, ','), [&](const std::string& entry) {
    return ListedColumn(key, entry) == column;
  });
}

std::string Renamed(std::string_view key, std::string_view list, const std::string& from,
                    const std::string& to) {
  Require(to.find(',') == to.npos && Trim(to) == to,
          "the option {} names the column, so its name can have no comma, and no space at an end",
          key);
  std::vector<std::string> entries = SplitText(list, ',');
  for (std::string& entry : entries) {
    if (ListedColumn(key, entry) == from) entry.replace(0, from.size(), to);
  }
  return Join(entries, ",");
}

// Returns the part of `key` that names columns, or an empty view if it names none.
std::string_view SubjectOfKey(std::string_view key, const Schema& schema) {
  if (!key.starts_with("file-index.")) return ColumnsInKey(key, schema);
  if (std::ranges::count(key, '.') != 3) return {};
  const size_t begin =
      key.find('.', key.find('.') + 1) + 1;  // file-index.<type>.<column>.<setting>
  return key.substr(begin, key.rfind('.') - begin);
}

// Partition columns and the indexed column cannot be renamed or dropped. A payload records neither
// its column's name nor the options that were set under that name.
void RefuseIfFixed(const Definition& definition, size_t column, std::string_view action) {
  const bool indexed = definition.index && definition.index->column == column;
  if (indexed || std::ranges::count(definition.partition.indexes, column) > 0) {
    Fail(Errc::kInvalidArgument, "cannot {} column '{}': it is {}", action,
         definition.stored[column].name, indexed ? "the indexed column" : "a partition column");
  }
}

// With columns n and n.x, the key fields.n.x.distinct belongs to n.x. Adding or renaming a column
// must not make a key pass to it from another.
void RefuseCapturedKeys(const Schema& schema, const std::string& column, const Properties& others) {
  for (const auto& [key, value] : others) {
    Require(ColumnsInKey(key, schema) != column,
            "a column named '{}' would take over the option {}; choose another name", column, key);
  }
}

// The keys whose values differ, with those that only one side has.
std::vector<std::string> ChangedKeys(const Properties& before, const Properties& after) {
  Properties differing;
  std::ranges::set_symmetric_difference(before, after, std::inserter(differing, differing.end()));
  std::vector<std::string> keys;
  for (const auto& [key, value] : differing) keys.push_back(key);
  return keys;
}

Mutability MutabilityOf(const Definition& definition, const std::string& key) {
  if (definition.index && key == definition.index->type + ".metric") return Mutability::kByIndex;
  const OptionKey* entry = FindOptionKey(key);
  if (entry == nullptr) return Mutability::kAlways;
  const bool unindexed_metric = key.ends_with(".distance.metric") && !definition.index;
  return unindexed_metric ? Mutability::kAlways : entry->mutability;
}

bool CanKeepUp(const Definition& definition) try {
  CheckUpkeepOptions(definition);
  return true;
} catch (const Error&) {
  return false;
}

void EditOptions(const Definition& old, const Properties& options,
                 const std::vector<std::string>& reset, Schema& schema) {
  for (const std::string& key : reset) {
    Require(!options.contains(key), "the option {} is both set and reset", key);
    if (schema.options.erase(key) == 0) RefuseMisspeltKey(key, schema);
  }
  for (const auto& [key, value] : CheckNewOptions(options, schema)) schema.options[key] = value;
  for (const std::string& key : ChangedKeys(old.schema.options, schema.options)) {
    const Mutability mutability = MutabilityOf(old, key);
    Require(key != kCatalogOption,
            "lakevec sets the option {} itself. It can only be reset, by itself, in a table that "
            "was opened by its path",
            key);
    Require(mutability != Mutability::kNever,
            "the option {} is fixed for the table's life; load the rows into a new table instead",
            key);
    Require(mutability != Mutability::kByIndex,
            "the option {} belongs to the index; add, replace or drop the index instead", key);
    Require(mutability != Mutability::kByOwner,
            "the option {} says who compacts the table; claim or release the table instead", key);
  }
  const Definition next(schema);
  Require(next.options.ignore_delete >= old.options.ignore_delete &&
              next.options.ignore_update_before >= old.options.ignore_update_before,
          "ignore-delete and ignore-update-before cannot be turned off: rows that were ignored "
          "could take effect");
  DefaultVectorField(next);  // This throws if its metric is misspelt.
  // A table that cannot be written may be mended one option at a time.
  if (old.IsWritable()) next.CheckWritable();
  if (CanKeepUp(old)) CheckUpkeepOptions(next);
}

// Lets a copy of a REST catalog's table be changed by its path.
void DetachFromCatalog(Context& context, Table& table) {
  const auto detach = [&](WriteTurn& turn) {
    if (!turn.Latest()->definition->schema.options.contains(kCatalogOption)) return;
    Alter(context, turn,
          [](const Definition&, Schema& next) { next.options.erase(kCatalogOption); });
  };
  WriteTurn::Run(context, table, detach, WriteTurn::Role::kDetacher);
}

}  // namespace

void CheckNewSchema(const Schema& schema) {
  const Definition definition(schema);
  definition.CheckWritable();
  CheckJavaRules(definition);
  CheckUpkeepOptions(definition);
}

std::shared_ptr<const Definition> NextDefinition(const Definition& old, const SchemaEdit& change) {
  Schema schema = old.schema.Successor();
  change(old, schema);
  auto next = std::make_shared<const Definition>(Schema::Decode(schema.Encode()));
  CheckJavaRules(*next);
  return next;
}

void Alter(Context& context, WriteTurn& turn, const SchemaEdit& change) {
  turn.Retry(context, [&](const VersionPtr& base) {
    return turn.TryStoreSchema(NextDefinition(*base->definition, change)) ? Attempt::kDone
                                                                          : Attempt::kLost;
  });
}

void UndoSchemaOnFailure(WriteTurn& turn, const Definition& old,
                         const std::function<void()>& rest) try {
  rest();
} catch (...) {
  if (CurrentError().code() == Errc::kOutcomeUnknown) throw;
  Schema restored = old.schema.Successor().Successor();
  CleanUp([&] { turn.TryStoreSchema(std::make_shared<Definition>(std::move(restored))); });
  throw;
}

void AddColumn(Context& context, Table& table, const std::string& name, const DataType& type) {
  Require(type.nullable, "the new column '{}' must allow nulls, which existing rows will have",
          name);
  AlterTable(context, table, [&](const Definition& old, Schema& schema) {
    schema.AddField(name, type);
    if (!old.schema.Find(name)) RefuseCapturedKeys(schema, name, schema.options);
  });
}

void RenameColumn(Context& context, Table& table, const std::string& name,
                  const std::string& new_name) {
  AlterTable(context, table, [&](const Definition& old, Schema& schema) {
    const size_t column = schema.IndexOf(name);
    RefuseIfFixed(old, column, "rename");
    schema.fields[column].name = new_name;
    std::ranges::replace(schema.primary_keys, name, new_name);
    schema.options.clear();
    Properties moved;
    for (const auto& [key, value] : old.schema.options) {
      const bool listed = ListsColumns(key) && Lists(key, value, name);
      const std::string new_value = listed ? Renamed(key, value, name, new_name) : value;
      if (const std::string_view subject = SubjectOfKey(key, old.schema);
          Lists(key, subject, name)) {
        moved[std::string(key).replace(subject.data() - key.data(), subject.size(),
                                       Renamed(key, subject, name, new_name))] = new_value;
      } else {
        schema.options[key] = new_value;
      }
    }
    if (!old.schema.Find(new_name)) RefuseCapturedKeys(schema, new_name, schema.options);
    schema.options.merge(moved);
  });
}

void DropColumn(Context& context, Table& table, const std::string& name) {
  AlterTable(context, table, [&](const Definition& old, Schema& schema) {
    const size_t column = schema.IndexOf(name);
    RefuseIfFixed(old, column, "drop");
    Require(std::ranges::count(schema.primary_keys, name) == 0,
            "cannot drop column '{}': it is in the primary key", name);
    for (const auto& [key, value] : old.schema.options) {
      const bool own = Lists(key, SubjectOfKey(key, old.schema), name);
      Require(!ListsColumns(key) || !(own || Lists(key, value, name)),
              "cannot drop column '{}': the option {} uses it", name, key);
      if (own) schema.options.erase(key);
    }
    schema.fields.erase(schema.fields.begin() + static_cast<ptrdiff_t>(column));
  });
}

void SetOptions(Context& context, Table& table, const Properties& options,
                const std::vector<std::string>& reset) {
  if (options.empty() && reset == std::vector<std::string>{kCatalogOption} &&
      !table.store()->server()) {
    return DetachFromCatalog(context, table);
  }
  const SchemaEdit edit = [&](const Definition& old, Schema& schema) {
    EditOptions(old, options, reset, schema);
  };
  WriteTurn::Run(context, table, [&](WriteTurn& turn) {
    const auto old = turn.Latest()->definition;
    const auto next = NextDefinition(*old, edit);
    const std::vector<std::string> changed = ChangedKeys(old->schema.options, next->schema.options);
    if (changed.empty()) return;
    const auto affects_merging = [&](const std::string& key) {
      return MutabilityOf(*old, key) == Mutability::kOnceMerged;
    };
    // The producer `lookup` owes streams the rows at level 0, and reads levels in its own way.
    const bool switches_lookup = (old->options.changelog_producer == ChangelogProducer::kLookup) !=
                                 (next->options.changelog_producer == ChangelogProducer::kLookup);
    if (switches_lookup || std::ranges::any_of(changed, affects_merging)) {
      RecoverLostCommits(context, turn, Lookback::kAll);
      turn.LockOutRivals(context);  // A level that they added would be merged by the new rule.
      Compactor(turn, old->unique_above_level0 ? Effort::kPublish : Effort::kFull).Run(context);
    }
    Alter(context, turn, edit);
  });
}

}  // namespace lakevec
