#include "lakevec/table/read/history.h"

#include <arrow/table.h>

#include <algorithm>
#include <deque>

#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/format/operations.h"
#include "lakevec/table/version/lineage.h"

namespace lakevec {
namespace {

// Builds a small table, a row at a time.
class Listing {
 public:
  // Each column has a name and an SQL type.
  Listing(std::initializer_list<std::pair<const char*, const char*>> columns)
      : values_(columns.size()) {
    for (const auto& [name, type] : columns) schema_.AddField(name, DataType::Parse(type));
  }

  // The row's texts are copied.
  void Add(std::vector<Datum> row) {
    for (size_t c = 0; c < row.size(); ++c) {
      if (auto* text = std::get_if<std::string_view>(&row[c])) *text = texts_.emplace_back(*text);
      values_[c].push_back(row[c]);
    }
  }

  std::shared_ptr<arrow::Table> ToTable() const {
    arrow::FieldVector fields;
    Columns columns;
    for (size_t c = 0; c < values_.size(); ++c) {
      fields.push_back(ToArrowField(schema_.fields[c]));
      columns.push_back(BuildColumn(schema_.fields[c].type, values_[c]));
    }
    return arrow::Table::Make(arrow::schema(fields), columns);
  }

 private:
  Schema schema_;
  std::deque<std::string> texts_;
  std::vector<std::vector<Datum>> values_;  // [column][row]
};

Datum TimeCell(int64_t millis) { return Int128{millis} * kNanosPerMilli; }

template <typename T>
Datum OptionalCell(const std::optional<T>& value) {
  return value ? Datum(*value) : Datum();
}

std::vector<Snapshot> RetainedSnapshots(Context& context, const Version& version) {
  context.Check();
  const std::vector<int64_t> ids = version.store->snapshots().Ids();
  if (ids.empty()) return {};
  return ReadSnapshots(*version.store, ids.front(), version.snapshot_id());
}

std::map<int64_t, std::vector<std::string>> TagNamesBySnapshot(const Store& store) {
  std::map<int64_t, std::vector<std::string>> names;
  for (const auto& [name, tag] : store.ReadTags()) names[tag->snapshot.id].push_back(name);
  return names;
}

// Groups snapshots by the commit that made them. In every engine, a commit's COMPACT snapshots have
// the user and the identifier of the snapshot that they follow up.
std::vector<std::vector<const Snapshot*>> GroupByCommit(std::span<const Snapshot> snapshots) {
  std::vector<std::vector<const Snapshot*>> groups;
  std::map<std::pair<std::string_view, int64_t>, size_t> last_group;
  for (const Snapshot& snapshot : snapshots) {
    const auto [entry, is_new] =
        last_group.try_emplace({snapshot.commit_user, snapshot.commit_identifier});
    if (is_new || snapshot.commit_kind != kCompactCommit) {
      entry->second = groups.size();
      groups.emplace_back();
    }
    groups[entry->second].push_back(&snapshot);
  }
  std::ranges::sort(groups, {}, [](const auto& group) { return group.back()->id; });
  return groups;
}

}  // namespace

std::shared_ptr<arrow::Table> ListOperations(Context& context, const Version& version) {
  Listing listing = {
      {"snapshot_id", "BIGINT"}, {"time", "TIMESTAMP_LTZ(3)"}, {"operation", "STRING"},
      {"commit_id", "STRING"},   {"rows", "BIGINT"},           {"inserted", "BIGINT"},
      {"replaced", "BIGINT"},    {"deleted", "BIGINT"},        {"tags", "STRING"}};
  auto tags = TagNamesBySnapshot(*version.store);
  const std::vector<Snapshot> snapshots = RetainedSnapshots(context, version);
  for (const std::vector<const Snapshot*>& group : GroupByCommit(snapshots)) {
    std::vector<std::string> own_tags;
    for (const Snapshot* snapshot : group)
      std::ranges::copy(tags[snapshot->id], std::back_inserter(own_tags));
    for (const OperationRecord& operation : DecodeOperations(*group.front())) {
      listing.Add({group.back()->id, TimeCell(group.back()->time_millis), operation.name,
                   OptionalCell(operation.commit_id), OptionalCell(operation.rows),
                   OptionalCell(operation.inserted), OptionalCell(operation.replaced),
                   OptionalCell(operation.deleted), Join(own_tags)});
    }
  }
  return listing.ToTable();
}

std::shared_ptr<arrow::Table> ListSnapshots(Context& context, const Version& version) {
  Listing listing = {{"snapshot_id", "BIGINT"}, {"time", "TIMESTAMP_LTZ(3)"},
                     {"kind", "STRING"},        {"stored_rows", "BIGINT"},
                     {"delta_rows", "BIGINT"},  {"schema_id", "BIGINT"},
                     {"tags", "STRING"},        {"user", "STRING"}};
  auto tags = TagNamesBySnapshot(*version.store);
  for (const Snapshot& snapshot : RetainedSnapshots(context, version)) {
    listing.Add({snapshot.id, TimeCell(snapshot.time_millis), snapshot.commit_kind,
                 snapshot.total_record_count, snapshot.delta_record_count, snapshot.schema_id,
                 Join(tags[snapshot.id]), snapshot.commit_user});
  }
  return listing.ToTable();
}

std::shared_ptr<arrow::Table> ListTags(const Store& store) {
  // Paimon records a tag's lifetime by the wall clock, without a zone.
  Listing listing = {{"name", "STRING"},
                     {"snapshot_id", "BIGINT"},
                     {"time", "TIMESTAMP_LTZ(3)"},
                     {"expires", "TIMESTAMP(3)"}};
  const Tags by_name = store.ReadTags();
  std::multimap<int64_t, const Tags::value_type*> by_snapshot;
  for (const auto& entry : by_name) by_snapshot.emplace(entry.second->snapshot.id, &entry);
  for (const auto& [id, entry] : by_snapshot) {
    const Tag& tag = *entry->second;
    const Datum expires =
        tag.lifetime ? TimeCell(tag.lifetime->created_wall_millis + tag.lifetime->retained_millis)
                     : Datum();
    listing.Add({entry->first, id, TimeCell(tag.snapshot.time_millis), expires});
  }
  return listing.ToTable();
}

}  // namespace lakevec
