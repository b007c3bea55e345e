#include "lakevec/columns/evolve.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/timestamps.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

[[noreturn]] void FailCast(const DataType& from, const DataType& to) {
  Fail(Errc::kUnsupported, "reading {} as {} is not supported; rewrite the file with Java Paimon",
       from.ToString(), to.ToString());
}

// Java saturates to a long, or for every narrower type to an int, and turns NaN into 0.
int64_t TruncateReal(double value, TypeKind to) {
  if (std::isnan(value)) return 0;
  if (to != TypeKind::kBigInt) return static_cast<int64_t>(std::clamp(value, -0x1p31, 0x1p31 - 1));
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(value, -0x1p63));
}

// Rounds half away from zero. A value that does not fit becomes null, as in Java.
Datum Rescale(Int128 unscaled, int from_scale, const DataType& to) {
  static const Int128 kTooLarge = PowerOfTen(38);  // Only a damaged file reaches this.
  if (unscaled <= -kTooLarge || unscaled >= kTooLarge) return {};
  Int128 magnitude = unscaled < 0 ? -unscaled : unscaled;
  if (to.scale < from_scale) {
    const Int128 unit = PowerOfTen(from_scale - to.scale);
    magnitude = (magnitude + unit / 2) / unit;
  } else if (__builtin_mul_overflow(magnitude, PowerOfTen(to.scale - from_scale), &magnitude)) {
    return {};
  }
  if (magnitude >= PowerOfTen(to.size)) return {};
  return unscaled < 0 ? -magnitude : magnitude;
}

// Integers that are too wide wrap when the column is built.
Datum CastNumber(const Datum& value, const DataType& from, const DataType& to) {
  if (from.is_real()) {
    if (to.is_real()) return value;
    if (to.is_integer()) return TruncateReal(std::get<double>(value), to.kind);
  } else if (from.kind == TypeKind::kDecimal) {
    const Int128 unscaled = std::get<Int128>(value);
    if (to.kind == TypeKind::kDecimal) return Rescale(unscaled, from.scale, to);
    if (to.is_integer()) return static_cast<int64_t>(unscaled / PowerOfTen(from.scale));
    if (to.is_real()) return ParseDouble(FormatDatum(from, value)).value_or(0);
  } else if (from.is_integer() || from.kind == TypeKind::kBoolean) {
    const int64_t integer = std::get<int64_t>(value);
    if (to.is_integer()) return integer;
    if (to.kind == TypeKind::kBoolean) return int64_t{integer != 0 ? 1 : 0};
    if (to.kind == TypeKind::kFloat) return double{static_cast<float>(integer)};
    if (to.kind == TypeKind::kDouble) return static_cast<double>(integer);
    if (to.kind == TypeKind::kDecimal) return Rescale(integer, 0, to);
  }
  FailCast(from, to);
}

Column CastValues(const Column& column, const DataType& from, const DataType& to) {
  // Java would cut or pad the values for a shorter or a fixed length.
  const bool to_longer =
      (to.kind == TypeKind::kVarChar || to.kind == TypeKind::kVarBinary) && (to.size >= from.size);
  const bool printable = from.is_integer() || from.kind == TypeKind::kBoolean ||
                         from.kind == TypeKind::kDecimal || from.kind == TypeKind::kDate;
  const ColumnView view(*column);
  std::deque<std::string> texts;
  std::vector<Datum> values(column->length());
  for (size_t i = 0; i < values.size(); ++i) {
    const Datum value = view[i];
    if (IsNull(value)) continue;
    if (to_longer && (from.is_text() || (from.is_bytes() && to.is_bytes()))) {
      values[i] = value;
    } else if (printable && to.kind == TypeKind::kVarChar) {
      values[i] = std::string_view(texts.emplace_back(FormatDatum(from, value))).substr(0, to.size);
    } else if (from.is_timestamp() && to.kind == from.kind) {
      const Int128 unit = PowerOfTen(9 - to.size);
      values[i] = FloorDiv(std::get<Int128>(value), unit) * unit;
    } else if (from.kind == TypeKind::kDate && to.kind == TypeKind::kTimestamp) {
      values[i] = Int128{std::get<int64_t>(value)} * kNanosPerDay;
    } else {
      values[i] = from.kind == TypeKind::kTime && to.kind == from.kind && to.size >= from.size
                      ? value
                      : CastNumber(value, from, to);
    }
  }
  if (!to.is_timestamp()) return BuildColumn(to, values);
  // Going through a wide timestamp makes a value outside the new unit's range fail, not wrap.
  return CastTimestamps(BuildColumn({.kind = to.kind, .size = 9}, values), ToArrowType(to));
}

// Casts a file reader's column to the engine's Arrow type for `type`. The two can differ: a stored
// timestamp may be INT96 or in any unit, and ORC has no type for a time of day.
Column CastTo(const Column& column, const DataType& type) {
  const auto arrow_type = ToArrowType(type);
  Column in_unit = CastTimestamps(column, arrow_type);
  if (in_unit->type()->Equals(*arrow_type)) return in_unit;
  return Unwrap(arrow::compute::Cast(*in_unit, arrow_type), "a column", Errc::kCorrupt);
}

Column EvolveChild(const arrow::ArrayData& parent, size_t index, const DataType& stored,
                   const DataType& wanted) {
  if (index >= parent.child_data.size()) {
    Fail(Errc::kCorrupt, "found {} where the schema has a nested type", parent.type->ToString());
  }
  return Evolve(arrow::MakeArray(parent.child_data[index]), stored, wanted);
}

arrow::ArrayDataVector EvolveRowFields(const arrow::ArrayData& row, const DataType& stored,
                                       const DataType& wanted) {
  arrow::ArrayDataVector children;
  for (const Field& field : wanted.children) {
    const auto old = std::ranges::find(stored.children, field.id, &Field::id);
    children.push_back(
        (old == stored.children.end()
             ? BlankColumn(field.type, row.offset + row.length)
             : EvolveChild(row, old - stored.children.begin(), old->type, field.type))
            ->data());
  }
  return children;
}

}  // namespace

Column Evolve(const Column& column, const DataType& stored, const DataType& wanted) {
  const bool same =
      stored.kind == wanted.kind && stored.size == wanted.size && stored.scale == wanted.scale;
  if (!stored.is_nested() && !wanted.is_nested()) {
    const Column plain = CastTo(column, stored);
    return same ? plain : CastValues(plain, stored, wanted);
  }
  if (!same) FailCast(stored, wanted);
  if (wanted.kind == TypeKind::kVector || wanted.kind == TypeKind::kMultiset) {
    if (stored.children != wanted.children) FailCast(stored, wanted);
    return CastTo(column, wanted);
  }

  const auto data = column->data()->Copy();
  const auto arrow_type = ToArrowType(wanted);
  if (column->type_id() != arrow_type->id()) {
    Fail(Errc::kCorrupt, "found {} where the schema has {}", data->type->ToString(),
         stored.ToString());
  }
  if (wanted.kind == TypeKind::kRow) {
    data->child_data = EvolveRowFields(*data, stored, wanted);
  } else {
    // A list has its element as a child. A map has its key and value one level down.
    if (wanted.kind == TypeKind::kMap) {
      data->child_data[0] = data->child_data[0]->Copy();
      data->child_data[0]->type = arrow_type->field(0)->type();
    }
    arrow::ArrayData& parent = wanted.kind == TypeKind::kMap ? *data->child_data[0] : *data;
    for (size_t i = 0; i < wanted.children.size(); ++i) {
      parent.child_data[i] =
          EvolveChild(parent, i, stored.children[i].type, wanted.children[i].type)->data();
    }
  }
  data->type = arrow_type;
  return arrow::MakeArray(data);
}

}  // namespace lakevec
