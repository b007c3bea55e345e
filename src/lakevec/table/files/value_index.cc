#include "lakevec/table/files/value_index.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>

#include <numeric>
#include <ranges>

#include "lakevec/ann/core/grouping.h"
#include "lakevec/base/bytes.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/filter/evaluator.h"
#include "lakevec/filter/kernels.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/files/data_file.h"

namespace lakevec {
namespace {

// A run is long if it has more than one row in this many. There are also this many prefixes, which
// take two bytes for each row, and leave at most one row in 32 to be set or cleared singly.
constexpr size_t kRowsPerLongRunRow = 16;

// Building an index takes about this many times its values' size, and this much for each row.
constexpr size_t kBuildingCopies = 3;
constexpr size_t kBuildingBytesPerRow = 24;
// Arrow's offsets have 32 bits.
constexpr size_t kMaxIndexedBytes = 1 << 30;

bool IsAscending(const arrow::Array& values) {
  if (values.null_count() > 0) return false;
  const ColumnView view(values);
  for (int64_t i = 1; i < values.length(); ++i) {
    if (PrecedesInSql(view[i], view[i - 1])) return false;
  }
  return true;
}

// Throws kUnsupported if the index would exceed its share of the memory limit.
std::shared_ptr<const ValueIndex> BuildValueIndex(Context& context, const DataFile& file,
                                                  const Expression& subject) {
  const std::vector<uint32_t> starts = file.ChunkStarts(context, ColumnsRead(subject));
  const size_t affordable =
      std::min(context.memory().ShareFor(share::kValueIndex), kMaxIndexedBytes);
  std::atomic<size_t> bytes = kBuildingBytesPerRow * file.rows();
  const auto check_size = [&] {
    if (bytes > affordable) Fail(Errc::kUnsupported, "a value index would be too large");
  };
  Columns chunks(starts.size() - 1);
  ParallelReads(context, file.remote(), chunks.size(), [&](size_t chunk) {
    check_size();
    Evaluator evaluator([&](size_t column) {
      return file.Chunks(context, column)
          .Read(context, starts[chunk], starts[chunk + 1], Reuse::kLikely);
    });
    chunks[chunk] =
        evaluator.Values(subject, Evaluator::FirstRows(starts[chunk + 1] - starts[chunk]));
    bytes += kBuildingCopies * MemoryBytes(chunks[chunk]);
  });
  check_size();
  const Reservation memory(context.memory(), bytes, "indexing a column for a filter");
  return std::make_shared<ValueIndex>(chunks);
}

}  // namespace

ValueIndex::ValueIndex(const Columns& chunks) {
  const Column column = Unwrap(arrow::Concatenate(chunks));
  has_value_ = Bitmap(column->length());
  has_value_.SetRange(0, column->length());
  for (int64_t row = 0; column->null_count() > 0 && row < column->length(); ++row) {
    if (column->IsNull(row)) has_value_.Clear(row);
  }
  if (column->type_id() == arrow::Type::LIST) {
    const auto& arrays = static_cast<const arrow::ListArray&>(*column);
    std::vector<uint32_t> row_of_element;
    has_value_.ForEach([&](size_t row) {
      row_of_element.insert(row_of_element.end(), arrays.value_length(static_cast<int64_t>(row)),
                            row);
    });
    SortRows(Unwrap(arrays.Flatten()), row_of_element);
    AddLongRuns();
  } else if (IsAscending(*column)) {
    values_ = column;
  } else {
    SortRows(column, {});
    AddPrefixes();
  }
}

// Without `row_of_entry`, each entry is a row.
void ValueIndex::SortRows(const Column& entries, std::span<const uint32_t> row_of_entry) {
  const auto encoded =
      std::static_pointer_cast<arrow::DictionaryArray>(CallArrow("dictionary_encode", {entries}));
  // Arrow sorts as SQL does: NaN comes last, and the two zeros are equal.
  const Column order = CallArrow("array_sort_indices", {encoded->dictionary()});
  values_ = CallArrow("take", {encoded->dictionary(), order});
  const auto distinct = static_cast<uint32_t>(order->length());
  std::vector<uint32_t> rank_of_code(distinct);
  for (uint32_t rank = 0; rank < distinct; ++rank)
    rank_of_code[static_cast<const arrow::UInt64Array&>(*order).Value(rank)] = rank;

  const auto& codes = static_cast<const arrow::Int32Array&>(*encoded->indices());
  const Grouping runs(entries->length(), distinct, [&](int64_t entry) {
    return codes.IsNull(entry) ? distinct : rank_of_code[codes.Value(entry)];
  });
  starts_.resize(distinct + 1);
  for (size_t rank = 0; rank <= distinct; ++rank) starts_[rank] = runs.start(rank);
  rows_.assign(runs.members().begin(), runs.members().end());
  if (row_of_entry.empty()) return;
  for (uint32_t& row : rows_) row = row_of_entry[row];
}

void ValueIndex::AddPrefixes() {
  prefix_step_ = CeilDiv(has_value_.size(), kRowsPerLongRunRow);
  prefixes_.emplace_back(has_value_.size());
  for (size_t at = 0; at < rows_.size(); at += prefix_step_) {
    Bitmap longer = prefixes_.back();
    longer.SetEach(std::span(rows_).subspan(at, std::min(prefix_step_, rows_.size() - at)));
    prefixes_.push_back(std::move(longer));
  }
}

void ValueIndex::AddLongRuns() {
  for (size_t rank = 0; rank + 1 < starts_.size(); ++rank) {
    const auto run = std::span(rows_).subspan(starts_[rank], starts_[rank + 1] - starts_[rank]);
    if (run.size() > has_value_.size() / kRowsPerLongRunRow)
      long_runs_.emplace(starts_[rank], Bitmap(has_value_.size())).first->second.SetEach(run);
  }
}

size_t ValueIndex::MemoryBytes() const {
  return lakevec::MemoryBytes(values_) + (starts_.size() + rows_.size()) * sizeof(uint32_t) +
         (1 + prefixes_.size() + long_runs_.size()) * has_value_.MemoryBytes();
}

// An absent value has an empty run, at the place where it would be.
ValueIndex::Run ValueIndex::RunOf(const Datum& value) const {
  const ColumnView view(*values_);
  const auto count = static_cast<size_t>(values_->length());
  const auto first_not = [&](size_t low, size_t high, auto holds) {
    const auto ranks = std::views::iota(low, high);
    return low + (std::ranges::partition_point(ranks, holds) - ranks.begin());
  };
  const auto is_equal = [&](size_t rank) { return CompareAsSql(view[rank], value) == 0; };
  const size_t begin =
      first_not(0, count, [&](size_t rank) { return PrecedesInSql(view[rank], value); });
  // Most values occur once, so the end is sought from the beginning outwards.
  size_t reach = 1;
  while (begin + reach < count && is_equal(begin + reach)) reach *= 2;
  const size_t end = first_not(begin, std::min(count, begin + reach), is_equal);
  return starts_.empty() ? Run{begin, end} : Run{starts_[begin], starts_[end]};
}

// The first `length` of `rows_`.
Bitmap ValueIndex::Prefix(size_t length) const {
  const size_t nearest = std::min((length + prefix_step_ / 2) / prefix_step_, prefixes_.size() - 1);
  const size_t held = prefixes_[nearest].count();
  Bitmap prefix = prefixes_[nearest];
  if (held < length) {
    prefix.SetEach(std::span(rows_).subspan(held, length - held));
  } else {
    prefix.ClearEach(std::span(rows_).subspan(length, held - length));
  }
  return prefix;
}

void ValueIndex::AddRun(Run run, Bitmap& out) const {
  if (starts_.empty()) return out.SetRange(run.begin, run.end);
  auto rows = std::span(rows_).subspan(run.begin, run.end - run.begin);
  if (!prefixes_.empty() && rows.size() > prefix_step_) {
    Bitmap between = Prefix(run.end);
    between.Subtract(Prefix(run.begin));
    return out.SetAll(between);
  }
  if (const auto own = long_runs_.find(run.begin); own != long_runs_.end() && !rows.empty()) {
    out.SetAll(own->second);
    // The run of zero may be that of -0.0 and that of 0.0 together.
    rows = rows.subspan(*std::ranges::upper_bound(starts_, run.begin) - run.begin);
  }
  out.SetEach(rows);
}

Bitmap ValueIndex::Passing(const Predicate& leaf) const {
  Bitmap matched(has_value_.size());
  bool wants_others = leaf.negated;
  if (leaf.op == Predicate::Op::kIsNull) {
    matched = has_value_;
    if (!leaf.negated) matched.Invert();
    return matched;
  }
  if (leaf.op == Predicate::Op::kCompare) {
    // What accepts both sides of the value is the complement of one run.
    wants_others =
        (leaf.accepted & Predicate::kLess) != 0 && (leaf.accepted & Predicate::kGreater) != 0;
    const auto matches = [&](int outcome) {
      return ((leaf.accepted & outcome) != 0) != wants_others;
    };
    const Run equal = RunOf(leaf.values[0]);
    const size_t cut =
        matches(Predicate::kEqual) == matches(Predicate::kLess) ? equal.end : equal.begin;
    if (matches(Predicate::kLess)) {
      AddRun({0, cut}, matched);
    } else if (matches(Predicate::kGreater)) {
      AddRun({matches(Predicate::kEqual) ? equal.begin : equal.end, has_value_.count()}, matched);
    } else if (matches(Predicate::kEqual)) {
      AddRun(equal, matched);
    }
  } else if (leaf.negated && leaf.null_is_unknown) {
    return matched;
  } else if (std::ssize(leaf.values) < values_->length()) {
    // The least and the greatest value rule out most of a list, in a file that is sorted by it.
    const ColumnView view(*values_);
    auto value = std::ranges::lower_bound(leaf.values, view[0], PrecedesInSql);
    const auto end =
        std::ranges::upper_bound(leaf.values, view[values_->length() - 1], PrecedesInSql);
    for (; value < end; ++value) AddRun(RunOf(*value), matched);
  } else {
    const ColumnView view(*values_);
    for (size_t rank = 0; std::cmp_less(rank, values_->length()); ++rank) {
      if (!leaf.Lists(view[rank])) continue;
      AddRun(starts_.empty() ? Run{rank, rank + 1} : Run{starts_[rank], starts_[rank + 1]},
             matched);
    }
  }
  if (!wants_others) return matched;
  Bitmap others = has_value_;
  others.Subtract(matched);
  return others;
}

std::shared_ptr<const ValueIndex> ValueIndexCache::Find(Context& context, const DataFile& file,
                                                        const Expression& subject,
                                                        bool may_build) const {
  const std::shared_ptr<Slot> slot = slots_[subject.path];
  if (auto index = slot->index.Peek()) return index;
  // Building costs several passes, so an index that was evicted returns only if it can stay.
  if (!may_build || slot->is_impossible || (slot->was_built && !context.memory().has_room()))
    return nullptr;
  try {
    auto index =
        slot->index.Get(context.memory(), [&] { return BuildValueIndex(context, file, subject); });
    slot->was_built = true;
    return index;
  } catch (const Error& error) {
    // The pass that takes the index's place reports whatever is wrong with the rows that it needs.
    if (error.code() == Errc::kOutOfMemory) return nullptr;
    if (error.code() != Errc::kInvalidArgument && error.code() != Errc::kUnsupported) throw;
    slot->is_impossible = true;
    return nullptr;
  }
}

}  // namespace lakevec
