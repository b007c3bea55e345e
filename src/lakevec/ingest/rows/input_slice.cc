#include "lakevec/ingest/rows/input_slice.h"

#include <arrow/array/array_base.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "lakevec/io/arrow_status.h"

namespace lakevec {

int64_t InputSlice::size() const { return batch->num_rows(); }

InputSlice InputSlice::Part(int64_t begin, int64_t count) const {
  const auto cut = [&](Column& column) {
    if (column) column = column->Slice(begin, count);
  };
  InputSlice part = *this;
  part.batch = batch->Slice(begin, count);
  part.first_row += begin;
  cut(part.lines);
  cut(part.problems);
  for (InputColumn& level : part.labels.levels) cut(level.values);
  return part;
}

std::string InputSlice::PlaceOf(int64_t row) const {
  if (!lines) return fmt::format("row {}", first_row + row);
  return fmt::format("line {}", std::get<int64_t>(ColumnView(*lines)[row]));
}

bool InputSlice::has_text_to_parse() const {
  return std::ranges::any_of(styles, [](const auto& style) { return style != nullptr; });
}

std::vector<std::string> InputSlice::names() const { return batch->schema()->field_names(); }

void InputSlice::Insert(int at, const InputColumn& column) {
  batch = Unwrap(batch->AddColumn(at, column.field, column.values));
  styles.insert(styles.begin() + at, column.style);
}

InputColumn InputSlice::Remove(int column) {
  InputColumn removed{batch->schema()->field(column), batch->column(column), styles[column]};
  batch = Unwrap(batch->RemoveColumn(column));
  styles.erase(styles.begin() + column);
  return removed;
}

std::vector<std::string> InputSlice::LabelNames() const {
  if (labels.levels.size() == 1 && !FindName(names(), "index")) return {"index"};
  std::vector<std::string> label_names;
  for (size_t i = 0; i < labels.levels.size(); ++i) {
    label_names.push_back(fmt::format("level_{}", i));
  }
  return label_names;
}

bool InputSlice::LabelsRepeatColumns() const {
  return std::ranges::all_of(labels.levels, [&](const InputColumn& level) {
    return std::ranges::any_of(batch->columns(),
                               [&](const Column& column) { return column->Equals(level.values); });
  });
}

void InputSlice::InsertLabels(int at, const std::vector<std::string>& label_names) {
  if (labels.used) *labels.used = true;
  for (size_t i = 0; i < label_names.size(); ++i) {
    InputColumn level = labels.levels.at(i);
    level.field = level.field->WithName(label_names[i]);
    Insert(at++, level);
  }
  labels = {};
}

InputColumn CountingColumn(const std::string& name, int64_t first, int64_t step, int64_t count) {
  arrow::Int64Builder numbers;
  Unwrap(numbers.Reserve(count));
  // The arithmetic is unsigned, since a damaged file may give any step.
  for (auto number = static_cast<uint64_t>(first); numbers.length() < count; number += step) {
    numbers.UnsafeAppend(static_cast<int64_t>(number));
  }
  return {arrow::field(name, arrow::int64()), Unwrap(numbers.Finish())};
}

}  // namespace lakevec
