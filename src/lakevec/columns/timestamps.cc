#include "lakevec/columns/timestamps.h"

#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/util/decimal.h>

#include <algorithm>

#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/leaves.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

bool IsWide(const arrow::DataType& type) { return type.Equals(*WideTimestampType()); }

bool IsTimestamp(const arrow::DataType& type) { return type.id() == arrow::Type::TIMESTAMP; }

// A wide timestamp has a decimal's Arrow type, so a decimal counts as a wide timestamp only when
// the other type is a timestamp.
bool NeedsCast(const arrow::DataType& from, const arrow::DataType& to) {
  if (IsTimestamp(from)) return IsWide(to) || (IsTimestamp(to) && !from.Equals(to));
  return IsWide(from) && IsTimestamp(to);
}

Column Widen(const arrow::Array& leaf) {
  const ColumnView values(leaf);
  arrow::Decimal128Builder wide(WideTimestampType());
  Unwrap(wide.Reserve(leaf.length()));
  for (int64_t i = 0; i < leaf.length(); ++i) {
    const Datum value = values[i];
    if (const auto* nanos = std::get_if<Int128>(&value)) {
      wide.UnsafeAppend(arrow::Decimal128(static_cast<int64_t>(*nanos >> 64), *nanos));
    } else {
      wide.UnsafeAppendNull();
    }
  }
  return Unwrap(wide.Finish());
}

[[noreturn]] void FailUnit(Int128 nanos, const arrow::DataType& type) {
  Fail(Errc::kUnsupported,
       "Arrow's {} cannot hold {}. No one unit has both nanoseconds and years outside 1677 to "
       "2262, so leave the column out, or read such rows apart",
       type.ToString(), FormatDatum({TypeKind::kTimestamp}, nanos));
}

Column Narrow(const arrow::Array& leaf, const std::shared_ptr<arrow::DataType>& type) {
  const Int128 tick = PowerOfTen(9 - 3 * static_cast<const arrow::TimestampType&>(*type).unit());
  const ColumnView values(leaf);
  arrow::TimestampBuilder narrow(type, arrow::default_memory_pool());
  Unwrap(narrow.Reserve(leaf.length()));
  for (int64_t i = 0; i < leaf.length(); ++i) {
    const Datum value = values[i];
    if (const auto* nanos = std::get_if<Int128>(&value)) {
      const auto ticks = static_cast<int64_t>(tick == 1 ? *nanos : *nanos / tick);
      if (ticks * tick != *nanos) FailUnit(*nanos, *type);
      narrow.UnsafeAppend(ticks);
    } else {
      narrow.UnsafeAppendNull();
    }
  }
  return Unwrap(narrow.Finish());
}

bool AllFitNanoseconds(const arrow::Array& leaf) {
  const ColumnView values(leaf);
  for (int64_t i = 0; i < leaf.length(); ++i) {
    const Datum value = values[i];
    if (!IsNull(value) && !FitsNanoseconds(std::get<Int128>(value))) return false;
  }
  return true;
}

bool AnyLeafNeedsCast(const arrow::Array& column, const arrow::DataTypeVector& targets) {
  const arrow::DataTypeVector sources = LeafTypes(column.type());
  const auto stays = [](const auto& from, const auto& to) { return !NeedsCast(*from, *to); };
  return sources.size() == targets.size() && !std::ranges::equal(sources, targets, stays);
}

}  // namespace

bool HasWideTimestamps(const DataType& type) {
  return IsWideTimestamp(type) ||
         std::ranges::any_of(type.children, HasWideTimestamps, &Field::type);
}

Column CastTimestamps(const Column& column, const std::shared_ptr<arrow::DataType>& like) {
  if (column->type()->Equals(*like)) return column;
  const arrow::DataTypeVector targets = LeafTypes(like);
  if (!AnyLeafNeedsCast(*column, targets)) return column;
  return MapLeaves(column, [&](const Column& leaf, size_t number) {
    const auto& target = targets[number];
    if (!NeedsCast(*leaf->type(), *target)) return leaf;
    return IsWide(*target) ? Widen(*leaf) : Narrow(*leaf, target);
  });
}

Column CastTimestamps(const Column& column, const arrow::Field& field) {
  if (column->type()->Equals(*field.type())) return column;
  return WithErrorContext(fmt::format("column '{}'", field.name()),
                          [&] { return CastTimestamps(column, field.type()); });
}

std::shared_ptr<arrow::DataType> WithUnitsFor(const std::shared_ptr<arrow::DataType>& type,
                                              const Column& column) {
  if (column->type()->Equals(*type)) return type;
  arrow::DataTypeVector targets = LeafTypes(type);
  MapLeaves(column, [&](const Column& leaf, size_t number) {
    std::shared_ptr<arrow::DataType>& target = targets[number];
    if (NeedsCast(*leaf->type(), *target) && !AllFitNanoseconds(*leaf)) {
      target = arrow::timestamp(arrow::TimeUnit::MICRO,
                                static_cast<const arrow::TimestampType&>(*target).timezone());
    }
    return leaf;
  });
  return WithLeafTypes(type, targets);
}

}  // namespace lakevec
