#include "lakevec/ingest/rows/pandas_index.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <cmath>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/column_names.h"
#include "lakevec/ingest/text/json_value.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

constexpr std::string_view kUnnamedLevelPrefix = "__index_level_";

RowLabels::Kind KindOfLabels(const std::vector<InputColumn>& levels) {
  using Kind = RowLabels::Kind;
  if (levels.size() != 1) return levels.empty() ? Kind::kNone : Kind::kOther;
  const InputColumn& level = levels[0];
  if (level.style && level.style->counts_rows) return Kind::kPositions;
  const bool integers =
      level.style ? level.style->key_type.is_integer() : arrow::is_integer(level.values->type_id());
  return integers ? Kind::kIntegers : Kind::kOther;
}

// Turns one column for each dimension into one column of vectors. A null becomes NaN, which is what
// pandas had there.
Column Interleaved(const Columns& dimensions) {
  const int64_t rows = dimensions[0]->length();
  const auto dim = static_cast<int32_t>(dimensions.size());
  std::vector<float> values(rows * dim);
  for (int32_t j = 0; j < dim; ++j) {
    const Column cast = Unwrap(arrow::compute::Cast(*dimensions[j], arrow::float32(),
                                                    arrow::compute::CastOptions::Unsafe()));
    const auto& floats = static_cast<const arrow::FloatArray&>(*cast);
    for (int64_t row = 0; row < rows; ++row) {
      values[row * dim + j] = floats.IsValid(row) ? floats.Value(row) : std::nanf("");
    }
  }
  return std::make_shared<arrow::FixedSizeListArray>(
      arrow::fixed_size_list(arrow::float32(), dim), rows,
      std::make_shared<arrow::FloatArray>(rows * dim,
                                          arrow::Buffer::FromVector(std::move(values))));
}

}  // namespace

std::string UnnamedLevelName(size_t level) {
  return fmt::format("{}{}__", kUnnamedLevelPrefix, level);
}

void PandasIndex::Recover(InputSlice& slice) {
  const auto metadata = slice.batch->schema()->metadata();
  ReadMetadata(metadata ? metadata->Get("pandas").ValueOr("") : "");
  if (!metadata_.empty()) GatherMatrix(slice);

  RowLabels& labels = slice.labels;
  for (int c = slice.batch->num_columns() - 1; c >= 0; --c) {
    if (!slice.batch->column_name(c).starts_with(kUnnamedLevelPrefix)) continue;
    const InputColumn level = slice.Remove(c);
    if (level.values->type_id() == arrow::Type::NA) continue;
    labels.levels.insert(labels.levels.begin(), level);
  }
  labels.kind = KindOfLabels(labels.levels);
  if (range_ && labels.levels.empty()) AddRange(slice);
  if (slice.is_matrix && labels.levels.empty() && slice.batch->num_columns() == 1) {
    labels.kind = RowLabels::Kind::kBareMatrix;
  }
}

void PandasIndex::Verify() const {
  const bool unfinished = range_ && position_ != 0 && position_ != range_->length;
  Require(!*range_used_ || !(range_misfits_ || unfinished),
          "the pandas index was saved only as a range, which does not fit these rows, as happens "
          "when an Arrow table is filtered or sliced; save the index as a column, with "
          "preserve_index=True or reset_index()");
}

void PandasIndex::ReadMetadata(std::string metadata) try {
  if (metadata == metadata_) return;
  range_misfits_ |= range_ && position_ != 0 && position_ != range_->length;
  metadata_ = std::move(metadata);
  index_columns_.clear();
  range_.reset();
  position_ = 0;
  const std::string_view list = FindJsonMember(Trim(metadata_), "index_columns");
  if (!IsJsonArray(list)) return;
  for (const JsonItem& level : ParseJsonItems(list)) {
    const auto number = [&](const char* key) { return ParseInt(FindJsonMember(level.value, key)); };
    if (IsJsonString(level.value)) index_columns_.push_back(JsonText(level.value));
    if (!number("start") || !number("stop") || number("step").value_or(0) == 0) continue;
    Range range{JsonText(FindJsonMember(level.value, "name")), *number("start"), *number("step")};
    range.length = static_cast<int64_t>(
        std::max<Int128>(0, -FloorDiv(range.step > 0 ? Int128{range.start} - *number("stop")
                                                     : Int128{*number("stop")} - range.start,
                                      range.step > 0 ? range.step : -Int128{range.step})));
    // pandas also ignores a range of another length than the file's.
    if (rows_.value_or(range.length) == range.length) range_ = std::move(range);
  }
} catch (const BadRow& bad) {
  Fail(Errc::kInvalidArgument, "the pandas metadata: {}", bad.what());
}

void PandasIndex::AddRange(InputSlice& slice) {
  const Range& range = *range_;
  if (position_ == range.length) position_ = 0;  // The next frame has the same range.
  const auto first = static_cast<int64_t>(range.start + Int128{position_} * range.step);
  position_ += slice.size();
  if (range.name.empty()) {
    const bool positions = range.start == 0 && range.step == 1;
    slice.labels = {positions ? RowLabels::Kind::kPositions : RowLabels::Kind::kIntegers,
                    {CountingColumn(UnnamedLevelName(0), first, range.step, slice.size())},
                    range_used_};
  } else if (std::ranges::count(slice.names(), range.name) == 0) {
    *range_used_ = true;
    slice.Insert(slice.is_matrix ? 1 : 0,
                 CountingColumn(range.name, first, range.step, slice.size()));
  }
}

// pyarrow puts the index's columns after the frame's own, so the dimensions are the leading
// columns.
void PandasIndex::GatherMatrix(InputSlice& slice) const {
  std::vector<std::string> names = slice.names();
  while (!names.empty() && std::ranges::count(index_columns_, names.back()) > 0) names.pop_back();
  if (names.size() < 2 || !CountFromZero(names)) return;
  const Columns& columns = slice.batch->columns();
  const Columns dimensions(columns.begin(), columns.begin() + std::ssize(names));
  const auto is_numeric = [](const Column& column) { return arrow::is_numeric(column->type_id()); };
  if (!std::ranges::all_of(dimensions, is_numeric)) return;

  Columns kept = {Interleaved(dimensions)};
  arrow::FieldVector fields = {arrow::field("vector", kept[0]->type())};
  for (auto c = static_cast<int>(names.size()); c < slice.batch->num_columns(); ++c) {
    kept.push_back(columns[c]);
    fields.push_back(slice.batch->schema()->field(c));
  }
  slice.batch = arrow::RecordBatch::Make(arrow::schema(fields), slice.size(), kept);
  slice.styles.resize(kept.size());
  slice.is_matrix = true;
}

}  // namespace lakevec
