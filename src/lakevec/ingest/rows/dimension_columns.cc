#include "lakevec/ingest/rows/dimension_columns.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/builder.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cmath>

#include "lakevec/base/text.h"
#include "lakevec/ingest/rows/encodings.h"
#include "lakevec/ingest/rows/wording.h"
#include "lakevec/ingest/text/spellings.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

bool IsNumberOrNull(const arrow::DataType& type) {
  const arrow::Type::type id = DecodedType(type).id();
  return arrow::is_numeric(id) || arrow::is_decimal(id) || id == arrow::Type::NA;
}

// A null becomes NaN, which is what pandas had there.
InputColumn InterleaveNumbers(const InputSlice& slice, std::span<const int> dimensions) {
  const int64_t rows = slice.size();
  const auto dim = static_cast<int32_t>(dimensions.size());
  std::vector<float> values(rows * dim);
  for (int32_t j = 0; j < dim; ++j) {
    const Column column = slice.batch->column(dimensions[j]);
    Require(IsNumberOrNull(*column->type()),
            "column '{}' is {}, but a dimension of a vector must be a number",
            slice.batch->column_name(dimensions[j]), TypeInWords(*column->type()));
    const Column cast = Unwrap(arrow::compute::Cast(*Decoded(column), arrow::float32(),
                                                    arrow::compute::CastOptions::Unsafe()));
    const auto& floats = static_cast<const arrow::FloatArray&>(*cast);
    for (int64_t row = 0; row < rows; ++row) {
      values[row * dim + j] = floats.IsValid(row) ? floats.Value(row) : std::nanf("");
    }
  }
  arrow::TypedBufferBuilder<bool> valid;
  for (int64_t row = 0; row < rows; ++row) {
    Unwrap(valid.Append(!std::ranges::all_of(std::span(values).subspan(row * dim, dim),
                                             [](float x) { return std::isnan(x); })));
  }
  const auto elements =
      std::make_shared<arrow::FloatArray>(rows * dim, arrow::Buffer::FromVector(std::move(values)));
  return {
      .values = std::make_shared<arrow::FixedSizeListArray>(
          arrow::fixed_size_list(arrow::float32(), dim), rows, elements, Unwrap(valid.Finish()))};
}

// Gives each vector as text, for ParseVector. Semicolons leave commas free to be decimal marks.
InputColumn JoinCells(const InputSlice& slice, std::span<const int> dimensions) {
  const TextStyle& first = *slice.style(dimensions[0]);
  std::vector<ColumnView> columns;
  for (const int c : dimensions) columns.emplace_back(*slice.batch->column(c));
  arrow::StringBuilder vectors;
  std::string text;
  for (int64_t row = 0; row < slice.size(); ++row) {
    bool any_present = false;
    bool all_null = true;
    text = "[";
    for (const ColumnView& column : columns) {
      const Datum cell = column[row];
      const std::string_view number = IsNull(cell) ? "null" : std::get<std::string_view>(cell);
      any_present |= !IsNull(cell);
      all_null = all_null && IsNullWord(Trim(number));
      text.append(number) += ';';
    }
    text.back() = ']';
    Unwrap(any_present ? vectors.Append(all_null ? std::string_view("null") : text)
                       : vectors.AppendNull());
  }
  const TextStyle style{.json = first.json,
                        .decimal_mark = first.decimal_mark,
                        .type = TextType(),
                        .vectors = VectorElements::kFloats};
  return {.values = Unwrap(vectors.Finish()), .style = std::make_shared<TextStyle>(style)};
}

}  // namespace

bool HoldNumbers(const InputSlice& slice, const NumberedColumns& numbered) {
  const size_t count = std::ranges::count_if(numbered.columns, [&](int c) {
    const TextStyle* style = slice.style(c);
    return style ? style->mostly_numbers || !style->type
                 : IsNumberOrNull(*slice.batch->column(c)->type());
  });
  return (slice.is_from_text_file() ? 2 * count : count) >= numbered.columns.size();
}

InputSlice WithVectorColumn(InputSlice slice, const NumberedColumns& numbered,
                            const std::string& name) {
  InputColumn vectors = slice.is_from_text_file() ? JoinCells(slice, numbered.columns)
                                                  : InterleaveNumbers(slice, numbered.columns);
  vectors.field = arrow::field(name, vectors.values->type());
  std::vector<bool> joined(slice.batch->num_columns());
  for (const int c : numbered.columns) joined[c] = true;
  std::vector<int> kept;
  TextStyles styles;
  for (int c = 0; c < std::ssize(joined); ++c) {
    if (joined[c]) continue;
    kept.push_back(c);
    styles.push_back(slice.styles[c]);
  }
  slice.batch = Unwrap(slice.batch->SelectColumns(kept));
  slice.styles = std::move(styles);
  slice.Insert(slice.batch->num_columns(), vectors);
  return slice;
}

InputSlice GatherDimensions(const InputSlice& slice, std::span<const Field> fields) {
  const std::vector<std::string> names = slice.names();
  std::vector<std::string> wanted;
  std::vector<std::string> lacking;
  for (const Field& field : fields) {
    wanted.push_back(field.name);
    if (field.type.is_float_vector() && !FindName(names, field.name)) lacking.push_back(field.name);
  }
  if (lacking.empty()) return slice;
  for (const NumberedColumns& numbered : FindNumberedColumns(names)) {
    if (FindName(wanted, names[numbered.columns[0]])) continue;
    const std::optional<size_t> named = FindName(lacking, numbered.stem);
    if (named || (lacking.size() == 1 && numbered.sound_like_dimensions())) {
      return GatherDimensions(WithVectorColumn(slice, numbered, lacking[named.value_or(0)]),
                              fields);
    }
  }
  return slice;
}

}  // namespace lakevec
