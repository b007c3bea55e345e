#include "lakevec/ingest/rows/exact_cast.h"

#include <arrow/array.h>
#include <arrow/buffer_builder.h>
#include <arrow/compute/cast.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/timestamps.h"
#include "lakevec/ingest/rows/encodings.h"
#include "lakevec/ingest/text/spellings.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

Column CastOrNull(const Column& column, const std::shared_ptr<arrow::DataType>& type) {
  return column ? arrow::compute::Cast(*column, type).ValueOr(nullptr) : nullptr;
}

// Arrow rounds a float to a narrower one, or to a decimal, without complaint.
bool WasRounded(const Column& floats, const Column& stored, const DataType& type) {
  const Column wide = Unwrap(arrow::compute::Cast(*floats, arrow::float64()));
  const ColumnView given(*wide);
  const ColumnView kept(*stored);
  for (int64_t row = 0; row < floats->length(); ++row) {
    if (Compare(given[row], kept[row]) == 0) continue;
    if (ParseDouble(FormatDatum(type, kept[row])) != std::get<double>(given[row])) return true;
  }
  return false;
}

// Arrow's own cast does not always give the nearest float, so this goes by the digits.
Column DecimalsAsReals(const Column& decimals, const DataType& type) {
  const Column text = Unwrap(arrow::compute::Cast(*decimals, arrow::utf8()));
  std::vector<Datum> values;
  for (const std::optional<std::string_view> digits :
       static_cast<const arrow::StringArray&>(*text)) {
    Datum& value = values.emplace_back();
    if (!digits) continue;
    const std::optional<Numeral> numeral = Numeral::Parse(*digits, '.');
    const auto real = numeral ? numeral->Real(type.kind == TypeKind::kFloat) : std::nullopt;
    if (!real) return nullptr;
    value = *real;
  }
  return BuildColumn(type, values);
}

Column CastScalars(const Column& column, const DataType& type) {
  const arrow::Type::type from = column->type_id();
  if (arrow::is_decimal(from) && type.is_real()) return DecimalsAsReals(column, type);
  // Arrow refuses an integer type that is wider than the decimal even if every value fits. A cast
  // between decimals checks the values instead.
  const bool via_decimal = arrow::is_integer(from) && type.kind == TypeKind::kDecimal;
  const Column cast = CastOrNull(
      via_decimal ? CastOrNull(column, arrow::decimal128(20, 0)) : column, ToResultType(type));
  // Arrow drops the time of day when it casts a timestamp to a date.
  if (from == arrow::Type::TIMESTAMP && type.kind == TypeKind::kDate) {
    const Column back = CastOrNull(cast, column->type());
    return back && back->Equals(column) ? cast : nullptr;
  }
  const bool may_round = arrow::is_floating(from) &&
                         (type.kind == TypeKind::kFloat || type.kind == TypeKind::kDecimal);
  return cast && may_round && WasRounded(column, cast, type) ? nullptr : cast;
}

// Builds a nested column from `children`, with the nulls of `parent`. `offsets` is null for a
// struct. Returns null if any child is null, which marks a failed cast.
Column Assemble(const arrow::Array& parent, const DataType& type,
                std::shared_ptr<arrow::Buffer> offsets, const Columns& children) {
  if (std::ranges::count(children, nullptr) > 0) return nullptr;
  arrow::TypedBufferBuilder<bool> valid;
  for (int64_t row = 0; row < parent.length(); ++row) Unwrap(valid.Append(parent.IsValid(row)));
  arrow::BufferVector buffers = {Unwrap(valid.Finish())};
  if (offsets) buffers.push_back(std::move(offsets));
  arrow::ArrayDataVector data;
  for (const Column& child : children) data.push_back(child->data());
  return arrow::MakeArray(arrow::ArrayData::Make(ToResultType(type), parent.length(), buffers, data,
                                                 parent.null_count()));
}

// CastExactly for nested values. It also enforces NOT NULL, which callers check only at the top
// level.
Column CastInner(const Column& column, const DataType& type) {
  const Column cast = CastExactly(column, type);
  return cast && (type.nullable || cast->null_count() == 0) ? cast : nullptr;
}

// A field that is NOT NULL needs a value even where its struct is null.
Column CastField(const arrow::StructArray& structs, const Column& values, const DataType& type) {
  if (type.nullable || structs.null_count() == 0) return CastInner(values, type);
  const Columns sources = {CastExactly(values, type),
                           CastTimestamps(BlankColumn(type, 1), ToResultType(type))};
  if (!sources[0] || values->null_count() > structs.null_count()) return nullptr;
  std::vector<RowRef> rows;
  for (uint32_t row = 0; row < structs.length(); ++row) {
    rows.push_back(structs.IsValid(row) ? RowRef{0, row} : RowRef{1, 0});
  }
  return Gather(ToResultType(type), sources, rows);
}

// A struct without fields, which an empty dict makes, is stored as its JSON.
Column EmptyStructsAsText(const arrow::Array& structs, const DataType& type) {
  std::vector<Datum> values(structs.length());
  for (int64_t row = 0; row < structs.length(); ++row) {
    if (structs.IsValid(row)) values[row] = std::string_view("{}");
  }
  return BuildColumn(type, values);
}

Column CastStructs(const arrow::StructArray& structs, const DataType& type) {
  if (type.is_text()) return EmptyStructsAsText(structs, type);
  Columns children;
  for (const Field& field : type.children) {
    const int index = structs.struct_type()->GetFieldIndex(field.name);
    const Column child = index < 0 ? std::make_shared<arrow::NullArray>(structs.length())
                                   : Unwrap(structs.GetFlattenedField(index));
    children.push_back(CastField(structs, child, field.type));
  }
  for (const auto& field : structs.type()->fields()) {
    // Its name is repeated.
    if (structs.struct_type()->GetFieldIndex(field->name()) < 0) return nullptr;
  }
  return Assemble(structs, type, nullptr, children);
}

// `lists` is a list array or a map array.
Column CastLists(const arrow::ListArray& lists, const DataType& type) {
  arrow::TypedBufferBuilder<int32_t> offsets;
  int32_t end = 0;
  Unwrap(offsets.Append(end));
  for (int64_t row = 0; row < lists.length(); ++row) {
    Unwrap(offsets.Append(end += lists.IsValid(row) ? lists.value_length(row) : 0));
  }
  Column elements = Decoded(Unwrap(lists.Flatten()));
  const DataType& first = type.children[0].type;
  if (type.kind != TypeKind::kArray) {
    const auto& entries = static_cast<const arrow::StructArray&>(*elements);
    const DataType value = type.kind == TypeKind::kMap ? type.children[1].type : DataType();
    const Columns pair = {CastInner(entries.field(0), first), CastInner(entries.field(1), value)};
    if (!pair[0] || !pair[1]) return nullptr;
    elements =
        std::make_shared<arrow::StructArray>(ToResultType(type)->field(0)->type(), end, pair);
  } else {
    const bool rounds = first.kind == TypeKind::kFloat && arrow::is_floating(elements->type_id());
    elements = CastInner(rounds ? CastOrNull(elements, arrow::float32()) : elements, first);
  }
  return Assemble(lists, type, Unwrap(offsets.Finish()), {elements});
}

}  // namespace

Column CastExactly(const Column& given, const DataType& type) {
  Column column = Decoded(given);
  const auto target = ToResultType(type);
  if (column->type()->Equals(*target, /*check_metadata=*/true)) return column;
  if (column->type_id() == arrow::Type::NA) {
    return Unwrap(arrow::MakeArrayOfNull(target, column->length()));
  }
  if (column->type_id() == arrow::Type::STRUCT) {
    return CastStructs(static_cast<const arrow::StructArray&>(*column), type);
  }
  if (column->type_id() == arrow::Type::MAP) {
    return CastLists(static_cast<const arrow::MapArray&>(*column), type);
  }
  if (type.kind != TypeKind::kArray) return CastScalars(column, type);
  const Column lists = CastOrNull(column, arrow::list(column->type()->field(0)));
  return lists ? CastLists(static_cast<const arrow::ListArray&>(*lists), type) : nullptr;
}

}  // namespace lakevec
