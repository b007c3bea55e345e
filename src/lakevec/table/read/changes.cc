#include "lakevec/table/read/changes.h"

#include <arrow/array/array_base.h>
#include <arrow/compare.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/evolve.h"
#include "lakevec/columns/timestamps.h"
#include "lakevec/format/binary_row.h"
#include "lakevec/table/files/row_sizes.h"
#include "lakevec/table/read/stream_type.h"

namespace lakevec {
namespace {

constexpr size_t kKeysPairedAtOnce = 1 << 16;

// Whether a key has the same bucket of its partition in both versions. Another engine may assign
// the buckets, or may have changed their number.
bool KeysKeepTheirBuckets(const Version& before, const Version& after) {
  for (const Version* version : {&before, &after}) {
    for (const auto& [id, bucket] : version->buckets) {
      for (const ManifestEntry& entry : bucket->visible_files()) {
        if (entry.total_buckets != after.definition->buckets) return false;
      }
    }
  }
  return after.definition->buckets > 0;
}

// Encodes those of a partition's values that are part of the primary key. A key can move between
// partitions that differ only in the others.
std::string KeyedPartOf(const Definition& definition, const std::string& partition) {
  const std::vector<Datum> values = DecodeRow(definition.partition.types, partition);
  std::vector<Datum> keyed;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::ranges::count(definition.primary_key.indexes, definition.partition.indexes[i]) > 0)
      keyed.push_back(values[i]);
  }
  return SortKey(keyed);
}

bool ShowSameRows(const Bucket& a, const Bucket& b) {
  return a.files() == b.files() && a.index_files() == b.index_files() &&
         a.definition()->MergesLevelsLike(*b.definition());
}

// Marks in `differs` the rows at which two columns have other values. NaN equals itself, and -0.0
// differs from 0.0. Comparing a block costs little more than comparing a row.
void MarkDifferences(const arrow::Array& a, const arrow::Array& b, Bitmap& differs) {
  constexpr int64_t kBlockRows = 64;
  const auto rules = arrow::EqualOptions::Defaults().nans_equal(true).signed_zeros_equal(false);
  for (int64_t begin = 0; begin < std::ssize(differs); begin += kBlockRows) {
    const int64_t end = std::min<int64_t>(begin + kBlockRows, std::ssize(differs));
    if (arrow::ArrayRangeEquals(a, b, begin, end, begin, rules)) continue;
    for (int64_t row = begin; row < end; ++row) {
      if (!differs.Test(row) && !arrow::ArrayRangeEquals(a, b, row, row + 1, row, rules))
        differs.Set(row);
    }
  }
}

}  // namespace

ChangeScanner::ChangeScanner(Context& context, VersionPtr before, VersionPtr after,
                             std::vector<size_t> columns)
    : before_(std::move(before)), after_(std::move(after)), columns_(std::move(columns)) {
  after_->definition->RequireKey("changes");
  const std::vector<Field>& old_fields = before_->definition->schema.fields;
  for (const size_t column : columns_) {
    const Field& field = after_->definition->stored[column];
    Require(field.name != kChangeColumn,
            "the table has a column '{}' of its own; name the other columns", kChangeColumn);
    const auto old = std::ranges::find(old_fields, field.id, &Field::id);
    old_positions_.emplace_back();
    if (old != old_fields.end())
      old_positions_.back() = old_columns_.emplace_back(old - old_fields.begin());
  }
  schema_ = ChooseSchema(context);
  GroupBuckets();
}

std::shared_ptr<arrow::Schema> ChangeScanner::ChooseSchema(Context& context) const {
  arrow::FieldVector fields;
  for (size_t c = 0; c < columns_.size(); ++c) {
    const Field& field = after_->definition->stored[columns_[c]];
    auto type = StreamType(context, *after_, columns_[c], nullptr);
    // A deleted row may have a timestamp that needs a coarser unit than the remaining ones do.
    if (HasWideTimestamps(field.type) && type->Equals(*ToResultType(field.type))) {
      const auto old_rows =
          Version::Load(after_->store, after_->definition, before_->snapshot, after_.get());
      type = StreamType(context, *old_rows, columns_[c], nullptr);
    }
    const std::optional<size_t> old = old_positions_[c];
    const bool had_nulls = !old || before_->definition->stored[*old].type.nullable;
    fields.push_back(arrow::field(field.name, type, field.type.nullable || had_nulls));
  }
  fields.push_back(arrow::field(kChangeColumn, arrow::utf8(), /*nullable=*/false));
  return arrow::schema(std::move(fields));
}

void ChangeScanner::GroupBuckets() {
  const bool by_bucket = KeysKeepTheirBuckets(*before_, *after_);
  std::map<BucketId, BucketGroup> groups;
  const auto add = [&](const Version& own, const Version& other, auto side) {
    for (const auto& [id, bucket] : own.buckets) {
      const auto twin = other.buckets.find(id);
      if (twin != other.buckets.end() && ShowSameRows(*bucket, *twin->second)) continue;
      const BucketId group{KeyedPartOf(*own.definition, id.partition), by_bucket ? id.bucket : 0};
      (groups[group].*side).push_back(bucket.get());
    }
  };
  add(*before_, *after_, &BucketGroup::before);
  add(*after_, *before_, &BucketGroup::after);
  for (auto& [id, group] : groups) groups_.push_back(std::move(group));
}

void ChangeScanner::OpenGroup(Context& context, const BucketGroup& group) {
  LsmTree tree;
  std::vector<std::shared_ptr<Bitmap>> hidden;
  std::map<std::string_view, std::vector<uint32_t>> parts_by_path;
  const auto add = [&](const Bucket* bucket) {
    const auto visible = bucket->reader().Visible(context);
    const auto first = static_cast<uint32_t>(tree.parts.size());
    for (const SortedRun& run : visible->runs)
      tree.runs.push_back({run.level, first + run.begin, first + run.end});
    for (uint32_t i = 0; i < visible->parts.size(); ++i) {
      const auto& [file, own] = visible->parts[i];
      hidden.push_back(std::make_shared<Bitmap>(own ? *own : Bitmap(file->rows())));
      tree.parts.push_back({file, hidden.back()});
      // A further part holds rows that were merged on read. Its path does not identify them.
      if (i < bucket->files().size()) parts_by_path[file->path()].push_back(first + i);
    }
  };
  std::ranges::for_each(group.before, add);
  const auto old_parts = static_cast<uint32_t>(tree.parts.size());
  std::ranges::for_each(group.after, add);

  for (const auto& [path, parts] : parts_by_path) {
    if (parts.size() != 2 || hidden[parts[0]]->size() != hidden[parts[1]]->size()) continue;
    Bitmap shown_by_both = *hidden[parts[0]];
    shown_by_both.SetAll(*hidden[parts[1]]);
    shown_by_both.Invert();
    for (const uint32_t part : parts) hidden[part]->SetAll(shown_by_both);
  }
  unpaired_ = std::move(tree);
  hidden_ = std::move(hidden);
  old_parts_ = old_parts;
}

// Returns false if the open group has no keys left. A KeyMerger cannot outlive its call's context,
// so each round makes a new one, which passes over the rows that earlier rounds have hidden.
bool ChangeScanner::PairSomeKeys(Context& context) {
  std::vector<RowPair> pairs;
  KeyMerger merger(context, unpaired_.parts, unpaired_.runs);
  while (pairs.size() < kKeysPairedAtOnce && merger.Next()) {
    RowPair& pair = pairs.emplace_back();
    for (const RowVersion& version : merger.versions()) {
      RowRef& row = version.row.source < old_parts_ ? pair.before : pair.after;
      if (row.source != RowRef::kNull) {
        Fail(Errc::kCorrupt, "one key is live twice, once in row {} of {}; verify the table",
             row.position, unpaired_.parts[row.source].file->path());
      }
      row = version.row;
    }
  }

  RowSizes old_sizes(context, *before_->definition, unpaired_.parts, old_columns_);
  RowSizes new_sizes(context, *after_->definition, unpaired_.parts, columns_);
  const auto bytes_of = [&](size_t i) {
    const auto [before, after] = pairs[i];
    return (before.source != RowRef::kNull ? old_sizes(before) : 0) +
           (after.source != RowRef::kNull ? new_sizes(after) : 0);
  };
  const std::vector<BatchRange> batches =
      CutIntoBatches(0, pairs.size(), pairs.size(), context.memory().batch_bytes(), bytes_of);

  for (const auto& [before, after] : pairs) {
    for (const RowRef row : {before, after}) {
      if (row.source != RowRef::kNull) hidden_[row.source]->Set(row.position);
    }
  }
  pairs_ = std::move(pairs);
  batches_.assign(batches.begin(), batches.end());
  return !pairs_.empty();
}

// Reads rows of `before_` as the columns of `after_`.
Columns ChangeScanner::TakeOldRows(Context& context, std::span<const RowRef> rows) const {
  const Definition& old = *before_->definition;
  const Columns taken = TakeRows(context, old, unpaired_.parts, rows, old_columns_, Reuse::kNo);
  Columns columns;
  for (size_t c = 0, next = 0; c < columns_.size(); ++c) {
    DataType type = after_->definition->stored[columns_[c]].type;
    if (const std::optional<size_t> position = old_positions_[c]) {
      const Column& values = taken[next++];
      const DataType& old_type = old.stored[*position].type;
      columns.push_back(old_type == type ? values : Evolve(values, old_type, type));
    } else {
      type.nullable = true;
      columns.push_back(BlankColumn(type, rows.size()));
    }
  }
  return columns;
}

// Returns null if none of the pairs is a change.
std::shared_ptr<arrow::RecordBatch> ChangeScanner::Compare(Context& context,
                                                           std::span<const RowPair> pairs) const {
  // Both lists start with the keys that both versions have, so that those lie side by side.
  std::vector<RowRef> old_rows;
  std::vector<RowRef> new_rows;
  std::vector<RowRef> deleted;
  std::vector<RowRef> inserted;
  for (const auto& [before, after] : pairs) {
    if (before.source == RowRef::kNull) {
      inserted.push_back(after);
    } else if (after.source == RowRef::kNull) {
      deleted.push_back(before);
    } else {
      old_rows.push_back(before);
      new_rows.push_back(after);
    }
  }
  const auto in_both = static_cast<uint32_t>(old_rows.size());
  old_rows.insert(old_rows.end(), deleted.begin(), deleted.end());
  new_rows.insert(new_rows.end(), inserted.begin(), inserted.end());
  const Columns old_values = TakeOldRows(context, old_rows);
  const Columns new_values =
      TakeRows(context, *after_->definition, unpaired_.parts, new_rows, columns_, Reuse::kNo);

  Bitmap differs(in_both);
  for (size_t c = 0; c < columns_.size(); ++c) {
    // `before_` may be the later version, and have dropped the column. That changed no row.
    const int32_t id = after_->definition->stored[columns_[c]].id;
    const bool was_dropped =
        !old_positions_[c] && id <= before_->definition->schema.highest_field_id;
    if (!was_dropped) MarkDifferences(*old_values[c], *new_values[c], differs);
  }
  std::vector<RowRef> changed;  // The source is 0 for `old_values`, and 1 for `new_values`.
  std::vector<Datum> names;
  const auto add = [&](uint32_t source, size_t row, std::string_view name) {
    changed.push_back({source, static_cast<uint32_t>(row)});
    names.emplace_back(name);
  };
  for (size_t row = in_both; row < new_rows.size(); ++row) add(1, row, "insert");
  differs.ForEach([&](size_t row) { add(1, row, "update"); });
  for (size_t row = in_both; row < old_rows.size(); ++row) add(0, row, "delete");
  if (changed.empty()) return nullptr;

  Columns batch;
  for (size_t c = 0; c < columns_.size(); ++c) {
    const Column values =
        Gather(new_values[c]->type(), Columns{old_values[c], new_values[c]}, changed);
    batch.push_back(CastTimestamps(values, *schema_->fields()[c]));
  }
  batch.push_back(BuildColumn(DataType::Parse("STRING"), names));
  return arrow::RecordBatch::Make(schema_, std::ssize(changed), std::move(batch));
}

std::shared_ptr<arrow::RecordBatch> ChangeScanner::Next(Context& context) {
  while (ready_.empty()) {
    context.Check();
    if (!batches_.empty()) {
      arrow::RecordBatchVector found;
      SplitOnOverflow(batches_.front().begin, batches_.front().end, [&](size_t begin, size_t end) {
        if (auto batch = Compare(context, std::span(pairs_).subspan(begin, end - begin)))
          found.push_back(std::move(batch));
      });
      ReleaseLargeFiles(context, unpaired_.parts);
      ready_ = std::move(found);
      batches_.pop_front();
    } else if (!PairSomeKeys(context)) {
      if (groups_.empty()) return nullptr;
      OpenGroup(context, groups_.front());
      groups_.pop_front();
    }
  }
  auto batch = std::move(ready_.back());
  ready_.pop_back();
  return batch;
}

}  // namespace lakevec
