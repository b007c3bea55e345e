#include "lakevec/table/schema/merge_engine.h"

#include <arrow/array/array_base.h>

#include <limits>
#include <random>

#include "lakevec/base/testing.h"
#include "lakevec/table/schema/definition.h"

namespace lakevec {
namespace {

using Number = std::optional<int64_t>;
using Pair = std::pair<Number, Number>;
constexpr Number kNoValue;

// One version of a key, in a table with the columns id, a and b.
struct Change {
  Number a;
  Number b;
  RowKind kind = RowKind::kInsert;
};

Definition TwoNumbers(Properties options) {
  Schema schema{.primary_keys = {"id"}, .options = std::move(options)};
  for (const char* name : {"id", "a", "b"}) schema.AddField(name, {TypeKind::kBigInt});
  return Definition(schema);
}

// Merges each key's changes in one batch, as a compaction does. A deleted key gives nothing.
std::vector<std::optional<Pair>> MergeKeys(const Properties& options,
                                           const std::vector<std::vector<Change>>& keys) {
  const Definition definition = TwoNumbers(options);
  const auto datum = [](Number number) { return number ? Datum(*number) : Datum(); };
  std::vector<std::vector<Datum>> cells(definition.stored.size());
  KeyGroups groups;
  for (const std::vector<Change>& changes : keys) {
    std::vector<RowVersion> versions;
    for (uint32_t i = 0; i < changes.size(); ++i) versions.push_back({{0, i}, i, changes[i].kind});
    definition.engine.Prune(versions);
    for (const RowVersion& version : versions) {
      const Change& change = changes[version.row.position];
      const std::array<Number, 5> row = {groups.size(), change.a, change.b, version.sequence,
                                         static_cast<int64_t>(change.kind)};
      for (size_t c = 0; c < row.size(); ++c) cells[c].push_back(datum(row[c]));
    }
    groups.Add(versions);
  }
  Columns stored;
  for (size_t c = 0; c < cells.size(); ++c) {
    stored.push_back(BuildColumn(definition.stored[c].type, cells[c]));
  }
  const Columns merged = definition.engine.Merge(stored, groups, 0, groups.size());
  std::vector<std::optional<Pair>> results(keys.size());
  for (size_t key = 0; key < keys.size(); ++key) {
    const auto at = [&](size_t column) {
      const Datum value = ColumnView(*merged[column])[key];
      return IsNull(value) ? kNoValue : Number(std::get<int64_t>(value));
    };
    EXPECT_EQ(at(0), Number(key));
    if (!IsRetraction(static_cast<RowKind>(at(4).value()))) results[key] = {at(1), at(2)};
  }
  return results;
}

Properties Aggregating(const std::string& function) {
  return {{"merge-engine", "aggregation"}, {"fields.a.aggregate-function", function}};
}

TEST(MergeEngine, MergesAsPaimonDocuments) {
  const Change deletion{kNoValue, kNoValue, RowKind::kDelete};
  const std::pair<const std::string, std::string> partial = {"merge-engine", "partial-update"};
  const Properties removing = {partial, {"partial-update.remove-record-on-delete", "true"}};
  const Properties grouped = {partial, {"fields.b.sequence-group", "a"}};
  struct Case {
    const char* name;
    Properties options;
    std::vector<Change> changes;
    std::optional<Pair> expected;
  };
  const std::vector<Case> cases = {
      {"the last row wins, nulls too", {}, {{1, 2}, {3, kNoValue}}, Pair{3, kNoValue}},
      {"a delete wins", {}, {{1, 2}, deletion}, std::nullopt},
      {"an insert follows a delete", {}, {deletion, {1, 2}}, Pair{1, 2}},
      {"ignore-delete", {{"ignore-delete", "true"}}, {{1, 2}, deletion}, Pair{1, 2}},
      {"the highest sequence wins", {{"sequence.field", "b"}}, {{1, 9}, {2, 3}}, Pair{1, 9}},
      {"a tie goes to the later", {{"sequence.field", "b"}}, {{1, 3}, {2, 3}}, Pair{2, 3}},
      {"a null sequence loses", {{"sequence.field", "b"}}, {{1, -5}, {2, kNoValue}}, Pair{1, -5}},
      {"a descending sequence",
       {{"sequence.field", "b"}, {"sequence.field.sort-order", "descending"}},
       {{1, 3}, {2, 9}},
       Pair{1, 3}},
      {"first-row", {{"merge-engine", "first-row"}}, {{1, kNoValue}, {3, 4}}, Pair{1, kNoValue}},
      {"a null keeps the old value", {partial}, {{1, 2}, {kNoValue, 4}}, Pair{1, 4}},
      {"a delete removes the row", removing, {{1, 2}, deletion}, std::nullopt},
      {"and its old values", removing, {{1, 2}, deletion, {kNoValue, 4}}, Pair{kNoValue, 4}},
      {"a group ignores an older row", grouped, {{1, 5}, {2, 4}}, Pair{1, 5}},
      {"a group takes a newer null", grouped, {{1, 5}, {kNoValue, 6}}, Pair{kNoValue, 6}},
      {"a group needs its sequence", grouped, {{1, 5}, {2, kNoValue}}, Pair{1, 5}},
      {"sum", Aggregating("sum"), {{1, 1}, {kNoValue, 2}, {5, kNoValue}}, Pair{6, 2}},
      {"a retracted sum",
       Aggregating("sum"),
       {{7, 1}, {3, 1, RowKind::kUpdateBefore}, {1, 2}},
       Pair{5, 2}},
      {"first_value", Aggregating("first_value"), {{kNoValue, 1}, {2, 1}}, Pair{kNoValue, 1}},
      {"last_value", Aggregating("last_value"), {{2, 1}, {kNoValue, 1}}, Pair{kNoValue, 1}},
  };
  for (const Case& c : cases) EXPECT_EQ(MergeKeys(c.options, {c.changes})[0], c.expected) << c.name;
}

TEST(MergeEngine, AggregatesManyKeysAsAPlainLoopDoes) {
  using Fold = int64_t (*)(int64_t, int64_t);
  const std::map<std::string, Fold> functions = {
      {"sum", [](int64_t a, int64_t b) { return a + b; }},
      {"min", [](int64_t a, int64_t b) { return std::min(a, b); }},
      {"max", [](int64_t a, int64_t b) { return std::max(a, b); }},
      {"first_non_null_value", [](int64_t a, int64_t /*b*/) { return a; }},
      {"last_non_null_value", [](int64_t /*a*/, int64_t b) { return b; }}};
  std::mt19937 random(3);
  const auto draw = [&] { return random() % 4 == 0 ? kNoValue : Number(random() % 100); };
  for (const auto& [name, fold] : functions) {
    std::vector<std::vector<Change>> keys(200);
    std::vector<std::optional<Pair>> expected;
    for (std::vector<Change>& changes : keys) {
      Pair row;
      for (size_t count = 1 + random() % 5; count > 0; --count) {
        const Change& change = changes.emplace_back(Change{draw(), draw()});
        if (change.a) row.first = row.first ? fold(*row.first, *change.a) : *change.a;
        if (change.b) row.second = change.b;
      }
      expected.emplace_back(row);
    }
    EXPECT_EQ(MergeKeys(Aggregating(name), keys), expected) << name;
  }
}

TEST(MergeEngine, RefusesWhatHasNoResult) {
  const std::vector<Change> deleted = {{1, 2}, {1, 2, RowKind::kDelete}};
  const std::vector<Change> huge = {{std::numeric_limits<int64_t>::max(), 0}, {1, 0}};
  const std::vector<std::tuple<Properties, std::vector<Change>, std::string>> cases = {
      {{{"merge-engine", "first-row"}}, deleted, "ignore-delete"},
      {{{"merge-engine", "partial-update"}}, deleted, "remove-record-on-delete"},
      {Aggregating("max"), deleted, "ignore-retract"},
      {Aggregating("sum"), huge, "'a'"},
      {{{"merge-engine", "first-row"}, {"sequence.field", "a"}}, deleted, "sequence.field"},
  };
  for (const auto& refused : cases) {
    EXPECT_THAT([&] { MergeKeys(std::get<0>(refused), {std::get<1>(refused)}); },
                FailsWith(Errc::kInvalidArgument, std::get<2>(refused)));
  }
}

}  // namespace
}  // namespace lakevec
