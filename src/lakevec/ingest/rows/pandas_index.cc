#include "lakevec/ingest/rows/pandas_index.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/ingest/rows/dimension_columns.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/json_value.h"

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

}  // namespace

std::string UnnamedLevelName(size_t level) {
  return fmt::format("{}{}__", kUnnamedLevelPrefix, level);
}

void PandasIndex::Recover(InputSlice& slice) {
  const auto metadata = slice.batch->schema()->metadata();
  ReadMetadata(metadata ? metadata->Get("pandas").ValueOr("") : "");
  if (!slice.is_matrix) GatherMatrix(slice);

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

// A frame is a matrix if all of its columns, apart from the index, have numbers for names.
void PandasIndex::GatherMatrix(InputSlice& slice) const {
  const std::vector<std::string> names = slice.names();
  const size_t levels = std::ranges::count_if(names, [&](const std::string& name) {
    return name.starts_with(kUnnamedLevelPrefix) || std::ranges::count(index_columns_, name) > 0;
  });
  for (const NumberedColumns& numbered : FindNumberedColumns(names)) {
    if (!numbered.stem.empty() || numbered.columns.size() + levels != names.size() ||
        !HoldNumbers(slice, numbered)) {
      continue;
    }
    slice = WithVectorColumn(slice, numbered, "vector");
    slice.Insert(0, slice.Remove(slice.batch->num_columns() - 1));
    slice.is_matrix = true;
  }
}

}  // namespace lakevec
