#include "lakevec/table/schema/merge_engine.h"

#include <arrow/array/array_base.h>

#include <algorithm>
#include <numeric>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

constexpr std::string_view kGroupSuffix = ".sequence-group";

template <typename Range, typename T>
bool Contains(const Range& range, const T& value) {
  return std::ranges::find(range, value) != range.end();
}

std::vector<size_t> OrderColumns(const Schema& schema, const std::string& option,
                                 const std::vector<std::string>& names) {
  const std::vector<size_t> columns =
      WithErrorContext(option, [&] { return schema.IndexesOf(names); });
  for (const size_t column : columns) {
    if (schema.fields[column].type.is_nested()) {
      Fail(Errc::kUnsupported, "{}: column '{}' is nested, so it cannot order rows", option,
           schema.fields[column].name);
    }
  }
  return columns;
}

}  // namespace

void KeyGroups::Add(std::span<const RowVersion> versions, bool fold) {
  folds.push_back(fold || versions.size() > 1);
  for (const RowVersion& version : versions) rows.push_back(version.row);
  starts.push_back(rows.size());
}

// Merges one key after another, and then builds the result's columns.
class MergeEngine::BatchMerger {
 public:
  BatchMerger(const MergeEngine& engine, const Columns& versions)
      : engine_(engine),
        versions_(versions),
        width_(engine.fields_.size()),
        texts_(width_),
        results_(versions.size()) {
    for (const Column& column : versions) views_.emplace_back(*column);
  }

  void MergeKey(uint32_t begin, uint32_t end, bool fold) {
    order_.resize(end - begin);
    std::iota(order_.begin(), order_.end(), begin);
    if (!engine_.sequence_.empty()) {
      std::ranges::stable_sort(order_, [&](uint32_t a, uint32_t b) { return Precedes(a, b); });
    }
    const uint32_t last = order_.back();
    Cell kind = At(width_ + 1, last);
    if (!fold || engine_.kind_ == MergeKind::kDeduplicate) {
      Adopt(last);
    } else {
      kind = {static_cast<int64_t>(Accumulate() ? RowKind::kInsert : RowKind::kDelete)};
    }
    for (size_t c = 0; c < width_; ++c) results_[c].push_back(row_[c]);
    results_[width_].push_back(At(width_, last));
    results_[width_ + 1].push_back(kind);
  }

  Columns Finish() const {
    Columns columns;
    for (size_t c = 0; c < results_.size(); ++c) {
      std::vector<Datum> computed;
      std::vector<RowRef> rows;
      for (const Cell& cell : results_[c]) {
        if (IsNull(cell.value)) {
          rows.emplace_back();
        } else if (cell.row != Cell::kComputed) {
          rows.push_back({0, cell.row});
        } else {
          rows.push_back({1, static_cast<uint32_t>(computed.size())});
          computed.push_back(cell.value);
        }
      }
      const DataType type = c < width_ ? engine_.fields_[c].type : DataType{TypeKind::kTinyInt};
      const Columns sources = computed.empty() ? Columns{versions_[c]}
                                               : Columns{versions_[c], BuildColumn(type, computed)};
      columns.push_back(Gather(versions_[c]->type(), sources, rows));
    }
    return columns;
  }

 private:
  Cell At(size_t column, uint32_t row) const { return {views_[column][row], row}; }
  RowKind KindAt(uint32_t row) const {
    return static_cast<RowKind>(std::get<int64_t>(views_[width_ + 1][row]));
  }

  bool Precedes(uint32_t a, uint32_t b) const {
    for (const size_t column : engine_.sequence_) {
      const int order = engine_.CompareSequence(views_[column][a], views_[column][b]);
      if (order != 0) return order < 0;
    }
    return false;
  }

  void Adopt(uint32_t row) {
    row_.resize(width_);
    for (size_t c = 0; c < width_; ++c) row_[c] = At(c, row);
  }

  // Folds the versions into `row_`. Returns whether the key exists afterwards.
  bool Accumulate() {
    const bool partial = engine_.kind_ == MergeKind::kPartialUpdate;
    // Copies the key columns. As in Java, a leading retraction also supplies the other values.
    Adopt(order_.front());
    if (!partial || !IsRetraction(KindAt(order_.front()))) {
      for (const size_t c : engine_.ungrouped_) row_[c] = {};
      for (const SequenceGroup& group : engine_.groups_) {
        for (const size_t c : group.order) row_[c] = {};
        for (const size_t c : group.members) row_[c] = {};
      }
    }
    started_.assign(width_, {});
    bool inserted = !partial;
    bool removed = false;
    for (const uint32_t row : order_) {
      const RowKind kind = KindAt(row);
      if (IsRetraction(kind)) engine_.CheckRetraction(kind);
      inserted |= !IsRetraction(kind);
      removed = kind == RowKind::kDelete && engine_.remove_on_delete_;
      for (const SequenceGroup& group : engine_.groups_) {
        removed = removed || ApplyGroup(group, row);
      }
      if (removed) {
        Adopt(row);
      } else if (!IsRetraction(kind)) {
        for (const size_t c : engine_.ungrouped_) Add(c, row_[c], At(c, row));
      } else if (!partial) {
        for (const size_t c : engine_.ungrouped_) Retract(c, row);
      }
    }
    return inserted && !removed;
  }

  // Returns whether `row` removes the whole key.
  bool ApplyGroup(const SequenceGroup& group, uint32_t row) {
    const auto null_here = [&](size_t c) { return IsNull(views_[c][row]); };
    if (std::ranges::all_of(group.order, null_here)) return false;
    int order = 0;
    for (size_t i = 0; i < group.order.size() && order == 0; ++i) {
      order = Compare(views_[group.order[i]][row], row_[group.order[i]].value);
    }
    const RowKind kind = KindAt(row);
    if (order >= 0) {
      if (kind == RowKind::kDelete && group.removes_row) return true;
      for (const size_t c : group.order) row_[c] = At(c, row);
    }
    for (const size_t c : group.members) {
      if (!engine_.aggregates_[c]) {
        if (order >= 0) row_[c] = IsRetraction(kind) ? Cell{} : At(c, row);
      } else if (IsRetraction(kind)) {
        Retract(c, row);
      } else if (order >= 0) {
        Add(c, row_[c], At(c, row));
      } else {
        Add(c, At(c, row), row_[c]);
      }
    }
    return false;
  }

  void Add(size_t c, Cell older, Cell newer) {
    row_[c] = engine_.aggregates_[c]->Add(older, newer, started_[c].value, texts_[c]);
  }
  void Retract(size_t c, uint32_t row) {
    row_[c] = engine_.aggregates_[c]->Retract(row_[c], At(c, row));
  }

  // Wraps a bool because Aggregate::Add takes a reference, which std::vector<bool> cannot give.
  struct Flag {
    bool value = false;
  };

  const MergeEngine& engine_;
  const Columns& versions_;
  const size_t width_;  // The column count, without the two system columns.
  std::vector<ColumnView> views_;
  std::vector<uint32_t> order_;
  std::vector<Cell> row_;
  std::vector<Flag> started_;
  std::vector<Aggregate::Texts> texts_;
  std::vector<std::vector<Cell>> results_;  // By stored column.
};

MergeEngine::MergeEngine(const Schema& schema, const TableOptions& table)
    : kind_(table.merge_engine),
      fields_(schema.fields),
      ignore_delete_(table.ignore_delete),
      deletion_vectors_(table.deletion_vectors),
      looks_up_(kind_ != MergeKind::kFirstRow &&
                (deletion_vectors_ || table.force_lookup ||
                 table.changelog_producer == ChangelogProducer::kLookup)),
      sequence_(OrderColumns(schema, "sequence.field", table.sequence_fields)),
      descending_(table.sequence_order == SortOrder::kDescending),
      aggregates_(fields_.size()) {
  if (kind_ == MergeKind::kFirstRow && (!sequence_.empty() || deletion_vectors_)) {
    Fail(Errc::kInvalidArgument,
         "merge-engine=first-row allows neither sequence.field nor deletion-vectors.enabled=true; "
         "remove the option");
  }
  if (kind_ < MergeKind::kPartialUpdate) return;

  const Options options(schema.options);
  remove_on_delete_ = kind_ == MergeKind::kAggregation ? table.aggregation_removes_on_delete
                                                       : table.partial_update_removes_on_delete;
  if (kind_ == MergeKind::kPartialUpdate) ReadSequenceGroups(schema, options, table);
  if (remove_on_delete_ && (ignore_delete_ || !groups_.empty())) {
    Fail(Errc::kInvalidArgument,
         "{}.remove-record-on-delete allows neither ignore-delete nor a sequence group; remove one",
         name());
  }
  ReadAggregates(schema, options);
  changes_lone_insert_ = !groups_.empty();
  for (size_t c = 0; c < fields_.size(); ++c) {
    const std::optional<Aggregate>& aggregate = aggregates_[c];
    // A sequence group or a retraction can leave a null in any column outside the key.
    can_fail_ |= !fields_[c].type.nullable && !Contains(schema.primary_keys, fields_[c].name);
    can_fail_ |= aggregate && aggregate->can_overflow();
    changes_lone_insert_ |= aggregate && aggregate->function() == Aggregate::Function::kListAgg;
  }
}

void MergeEngine::ReadSequenceGroups(const Schema& schema, const Options& options,
                                     const TableOptions& table) {
  constexpr std::string_view kPrefix = "fields.";
  const std::string removal_key = "partial-update.remove-record-on-sequence-group";
  const std::vector<size_t> removing =
      OrderColumns(schema, removal_key, table.removing_sequence_groups);
  std::vector<size_t> taken = schema.IndexesOf(schema.primary_keys);
  for (const auto& [key, value] : options.all()) {
    if (!key.starts_with(kPrefix) || !key.substr(kPrefix.size()).ends_with(kGroupSuffix)) continue;
    const size_t length = key.size() - kPrefix.size() - kGroupSuffix.size();
    SequenceGroup& group = groups_.emplace_back();
    group.order = OrderColumns(schema, key, SplitText(key.substr(kPrefix.size(), length), ','));
    group.members =
        WithErrorContext(key, [&, &key = key] { return schema.IndexesOf(options.List(key)); });
    std::erase_if(group.members, [&](size_t column) { return Contains(group.order, column); });
    group.removes_row = std::ranges::find_first_of(group.order, removing) != group.order.end();
    for (const auto* columns : {&group.order, &group.members}) {
      for (const size_t column : *columns) {
        if (Contains(taken, column)) {
          Fail(Errc::kInvalidArgument, "{}: column '{}' is in the key or in another group", key,
               fields_[column].name);
        }
        taken.push_back(column);
      }
    }
  }
  if (!removing.empty() &&
      (ignore_delete_ || std::ranges::none_of(groups_, &SequenceGroup::removes_row))) {
    Fail(Errc::kInvalidArgument, "{} must name a group's sequence column, without ignore-delete",
         removal_key);
  }
}

void MergeEngine::ReadAggregates(const Schema& schema, const Options& options) {
  using Function = Aggregate::Function;
  for (size_t c = 0; c < fields_.size(); ++c) {
    const auto orders = [&](const SequenceGroup& group) { return Contains(group.order, c); };
    const auto holds = [&](const SequenceGroup& group) { return Contains(group.members, c); };
    if (Contains(schema.primary_keys, fields_[c].name) || std::ranges::any_of(groups_, orders)) {
      continue;
    }
    aggregates_[c] =
        kind_ == MergeKind::kAggregation && Contains(sequence_, c)
            ? Aggregate(fields_[c], Function::kLastValue)
            : Aggregate::FromOptions(options, fields_[c], kind_ == MergeKind::kAggregation);
    if (std::ranges::any_of(groups_, holds)) continue;
    ungrouped_.push_back(c);
    if (!aggregates_[c]) aggregates_[c].emplace(fields_[c], Function::kLastNonNullValue);
    if (kind_ == MergeKind::kPartialUpdate &&
        aggregates_[c]->function() != Function::kLastNonNullValue) {
      Fail(Errc::kInvalidArgument,
           "under partial-update, the aggregated column '{}' must be in a sequence group; add "
           "fields.<column>{}",
           fields_[c].name, kGroupSuffix);
    }
  }
}

std::string MergeEngine::name() const {
  return SplitText(kMergeEngineNames, ',')[static_cast<size_t>(kind_)];
}

int MergeEngine::CompareSequence(const Datum& a, const Datum& b) const {
  const int order = Compare(a, b);
  return descending_ && !IsNull(a) && !IsNull(b) ? -order : order;
}

bool MergeEngine::FoldsWhenPublished(std::span<const RowVersion> versions) const {
  if (versions.size() > 1) return true;
  if (!looks_up_) return false;
  const RowKind kind = versions.front().kind;
  if (!IsRetraction(kind)) return changes_lone_insert_;
  return kind_ == MergeKind::kAggregation && !(kind == RowKind::kDelete && remove_on_delete_);
}

std::vector<size_t> MergeEngine::OrderingColumns() const {
  std::vector<size_t> columns = sequence_;
  for (const SequenceGroup& group : groups_) {
    if (group.removes_row) columns.insert(columns.end(), group.order.begin(), group.order.end());
  }
  return columns;
}

void MergeEngine::CheckRetraction(RowKind kind) const {
  if (kind_ == MergeKind::kDeduplicate || ignore_delete_) return;
  if (remove_on_delete_ && (kind == RowKind::kDelete || kind_ == MergeKind::kPartialUpdate)) return;
  if (kind_ == MergeKind::kFirstRow || (kind_ == MergeKind::kPartialUpdate && groups_.empty())) {
    Fail(Errc::kInvalidArgument, "a {} table takes no -U or -D rows; set ignore-delete=true{}",
         name(),
         kind_ == MergeKind::kFirstRow ? "" : " or partial-update.remove-record-on-delete=true");
  }
  for (const std::optional<Aggregate>& aggregate : aggregates_) {
    if (aggregate) aggregate->CheckRetractable();
  }
}

void MergeEngine::CheckDeleteByKey() const {
  if (ignore_delete_) {
    Fail(Errc::kInvalidArgument, "the table has ignore-delete=true, so it deletes nothing");
  }
  if (kind_ == MergeKind::kFirstRow) {
    Fail(Errc::kInvalidArgument, "a first-row table cannot delete rows");
  }
  if (kind_ == MergeKind::kDeduplicate || remove_on_delete_ ||
      std::ranges::any_of(groups_, &SequenceGroup::removes_row)) {
    return;
  }
  Fail(Errc::kInvalidArgument, "to delete rows, this table needs the option {}.remove-record-on-{}",
       name(), groups_.empty() ? "delete=true" : "sequence-group");
}

void MergeEngine::Prune(std::vector<RowVersion>& versions) const {
  if (looks_up_ && !deletion_vectors_) {  // Deletion vectors would have hidden the replaced rows.
    int32_t newest_level = INT32_MAX;
    for (const RowVersion& version : versions) {
      if (version.level > 0) newest_level = std::min(newest_level, version.level);
    }
    std::erase_if(versions, [&](const RowVersion& v) { return v.level > newest_level; });
  }
  if (ignore_delete_) {
    std::erase_if(versions, [](const RowVersion& v) { return IsRetraction(v.kind); });
  }
  if (versions.size() <= 1 || reads_old_values()) return;
  if (kind_ == MergeKind::kDeduplicate) {
    versions.front() = versions.back();
  } else {
    for (const RowVersion& version : versions) {
      if (IsRetraction(version.kind)) CheckRetraction(version.kind);
    }
  }
  versions.resize(1);
}

Columns MergeEngine::Merge(const Columns& versions, const KeyGroups& groups, size_t begin,
                           size_t end) const {
  if (!Contains(std::span(groups.folds).subspan(begin, end - begin), 1)) return versions;
  BatchMerger merger(*this, versions);
  const uint32_t first = groups.starts[begin];
  for (size_t key = begin; key < end; ++key) {
    merger.MergeKey(groups.starts[key] - first, groups.starts[key + 1] - first,
                    groups.folds[key] != 0);
  }
  return merger.Finish();
}

}  // namespace lakevec
