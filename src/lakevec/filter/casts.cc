#include "lakevec/filter/casts.h"

#include <arrow/array/array_base.h>
#include <arrow/compute/cast.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/filter/kernels.h"
#include "lakevec/filter/literal.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

constexpr size_t kLongestShownValue = 60;

bool IsMoment(const DataType& type) { return type.kind == TypeKind::kDate || type.is_timestamp(); }
bool IsNumberOrBoolean(const DataType& type) { return type.kind <= TypeKind::kDecimal; }

int WholeDigits(const DataType& exact) { return AsDecimal(exact).size - exact.scale; }

// The unscaled value of a BOOLEAN, an integer or a DECIMAL.
Int128 Unscaled(const Datum& value) {
  const auto* integer = std::get_if<int64_t>(&value);
  return integer != nullptr ? *integer : std::get<Int128>(value);
}

// These functions return null for a value that cannot be converted.

// `to` is an integer or a DECIMAL.
Datum FitExact(Int128 unscaled, const DataType& to) {
  if (to.kind == TypeKind::kDecimal) {
    const Int128 limit = PowerOfTen(to.size);
    return unscaled > -limit && unscaled < limit ? Datum(unscaled) : Datum();
  }
  const int bits = 8 << (static_cast<int>(to.kind) - static_cast<int>(TypeKind::kTinyInt));
  const Int128 limit = Int128{1} << (bits - 1);
  return unscaled >= -limit && unscaled < limit ? Datum(static_cast<int64_t>(unscaled)) : Datum();
}

Datum FitReal(double value, const DataType& to) {
  if (to.kind == TypeKind::kDouble || !std::isfinite(value)) return value;
  if (std::abs(value) > std::numeric_limits<float>::max()) return {};
  return double{static_cast<float>(value)};
}

// Rounds a half away from zero.
Datum Rescale(Int128 unscaled, int scale, const DataType& to) {
  const Int128 factor = PowerOfTen(std::abs(to.scale - scale));
  if (to.scale >= scale) {
    Int128 scaled = 0;
    return __builtin_mul_overflow(unscaled, factor, &scaled) ? Datum() : FitExact(scaled, to);
  }
  const Int128 rest = unscaled % factor;
  return FitExact(unscaled / factor + (rest >= factor / 2 ? 1 : rest <= -factor / 2 ? -1 : 0), to);
}

Datum ConvertNumber(const DataType& from, const Datum& value, const DataType& to) {
  if (const auto* real = std::get_if<double>(&value)) {
    if (to.kind == TypeKind::kBoolean) return int64_t{*real != 0 ? 1 : 0};
    if (to.is_real()) return FitReal(*real, to);
    const double whole =
        to.is_integer() ? std::nearbyint(*real) : std::round(*real * std::pow(10.0, to.scale));
    return std::abs(whole) < 1e38 ? FitExact(static_cast<Int128>(whole), to) : Datum();
  }
  const Int128 unscaled = Unscaled(value);
  if (to.kind == TypeKind::kBoolean) return int64_t{unscaled != 0 ? 1 : 0};
  if (!to.is_real()) return Rescale(unscaled, from.scale, to);
  return FitReal(static_cast<double>(unscaled) / static_cast<double>(PowerOfTen(from.scale)), to);
}

Datum ParseNumber(std::string_view text, const DataType& to) {
  if (to.kind == TypeKind::kBoolean) {
    constexpr std::array kWords = {"true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"};
    const auto* word = std::ranges::find(kWords, Lower(text));
    return word == kWords.end() ? Datum() : int64_t{word < kWords.begin() + 5 ? 1 : 0};
  }
  text = Trim(text);
  const std::optional<double> real = ParseDouble(text);
  if (!real) return {};
  if (to.is_real()) return FitReal(*real, to);
  // One more digit than is wanted decides the rounding.
  const Int128 limit = PowerOfTen(kMaxDecimalDigits);
  const int scale = std::abs(*real) * std::pow(10.0, to.scale) < 1e36 ? to.scale + 1 : to.scale;
  const Int128 unscaled = PlaceNumeral(text, scale, -limit, limit).first;
  return unscaled == limit || unscaled == -limit ? Datum() : Rescale(unscaled, scale, to);
}

Datum FromNanos(Int128 nanos, const DataType& to) {
  const Int128 days = FloorDiv(nanos, kNanosPerDay);
  if (to.kind == TypeKind::kTime)
    return static_cast<int64_t>((nanos - days * kNanosPerDay) / kNanosPerMilli);
  if (to.kind == TypeKind::kDate) return FitExact(days, {TypeKind::kInt});
  const Int128 tick = PowerOfTen(9 - to.size);
  if (IsNull(FitExact(nanos / 1000, {TypeKind::kBigInt}))) return {};
  return FloorDiv(nanos, tick) * tick;
}

// As in DuckDB, a zone in the text counts only if `to` has one.
Datum ParseMoment(std::string_view given, const DataType& to) {
  std::string text = (to.kind == TypeKind::kTime ? "1970-01-01 " : "") + std::string(Trim(given));
  std::optional<Int128> nanos = ParseIso(text, true);
  if (nanos && to.kind != TypeKind::kZonedTimestamp) {
    nanos = ParseIso(text.substr(0, text.find_last_of("Z+-")), false);
  }
  if (!nanos) nanos = ParseIso(text, false);
  return nanos ? FromNanos(*nanos, to) : Datum();
}

std::string PrintValue(const DataType& from, const Datum& value) {
  std::string text = FormatDatum(from, value);
  if (from.is_real() && text.find_first_of(".en") == std::string::npos) return text + ".0";
  if (!from.is_timestamp() && from.kind != TypeKind::kTime) return text;
  const bool is_zoned = text.ends_with('Z');
  if (is_zoned) text.pop_back();
  if (text.find('.') != std::string::npos) text.resize(text.find_last_not_of('0') + 1);
  return is_zoned ? text + "+00" : text;
}

Datum ConvertValue(const DataType& from, const Datum& value, const DataType& to,
                   std::deque<std::string>& texts) {
  if (to.is_text()) return std::string_view(texts.emplace_back(PrintValue(from, value)));
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    if (to.is_bytes()) return value;
    return IsNumberOrBoolean(to) ? ParseNumber(*text, to) : ParseMoment(*text, to);
  }
  if (IsNumberOrBoolean(from)) return ConvertNumber(from, value, to);
  return FromNanos(from.is_timestamp() ? Unscaled(value) : Unscaled(value) * kNanosPerDay, to);
}

bool WidensNumber(const DataType& from, const DataType& to) {
  if (from.is_integer()) return to.is_real() || (to.is_integer() && to.kind > from.kind);
  return from.kind == TypeKind::kFloat && to.kind == TypeKind::kDouble;
}

}  // namespace

DataType TextType() { return {.kind = TypeKind::kVarChar, .size = DataType::kMaxLength}; }

DataType DecimalType(int32_t digits, int32_t scale) {
  return {.kind = TypeKind::kDecimal, .size = std::min(digits, kMaxDecimalDigits), .scale = scale};
}

DataType TimestampType(bool zoned) {
  return {.kind = zoned ? TypeKind::kZonedTimestamp : TypeKind::kTimestamp, .size = 6};
}

DataType AsDecimal(const DataType& exact) {
  if (exact.kind == TypeKind::kDecimal) return exact;
  constexpr std::array kDigits = {1, 3, 5, 10, 19};  // From BOOLEAN to BIGINT.
  return DecimalType(kDigits.at(static_cast<size_t>(exact.kind)), 0);
}

std::string TypeName(DataType type) {
  type.nullable = true;
  return type.ToString();
}

std::optional<DataType> CommonType(const DataType& a, const DataType& b) {
  if (a.is_text() && b.is_text()) return TextType();
  if (HaveLikeColumns(a, b)) return a.size >= b.size ? a : b;
  if (a.is_number() && b.is_number()) {
    if (a.is_real() || b.is_real()) {
      const bool is_wide = a.kind == TypeKind::kDouble || b.kind == TypeKind::kDouble;
      return DataType{is_wide ? TypeKind::kDouble : TypeKind::kFloat};
    }
    if (a.is_integer() && b.is_integer()) return DataType{std::max(a.kind, b.kind)};
    const int scale = std::max(a.scale, b.scale);
    return DecimalType(std::max(WholeDigits(a), WholeDigits(b)) + scale, scale);
  }
  if (!IsMoment(a) || !IsMoment(b)) return std::nullopt;
  return DataType{.kind = std::max(a.kind, b.kind), .size = std::max({a.size, b.size, 6})};
}

bool HaveLikeDatums(const DataType& a, const DataType& b) {
  return (a.is_integer() && b.is_integer()) || (a.is_real() && b.is_real()) ||
         (a.is_text() && b.is_text()) || (a.is_bytes() && b.is_bytes()) ||
         (a.is_timestamp() && b.is_timestamp()) ||
         (a.kind == b.kind && a.scale == b.scale && !a.is_nested());
}

bool HaveLikeColumns(const DataType& a, const DataType& b) {
  if (a.is_timestamp() != b.is_timestamp() || (a.is_timestamp() && a.kind != b.kind)) return false;
  return ToArrowType(a)->Equals(ToArrowType(b));
}

bool CanCast(const DataType& from, const DataType& to) {
  if (HaveLikeColumns(from, to)) return true;
  if (from.is_nested() || to.is_nested() || from.is_bytes()) return false;
  return from.is_text() || to.is_text() || (IsNumberOrBoolean(from) && IsNumberOrBoolean(to)) ||
         (IsMoment(from) && IsMoment(to)) || (from.is_timestamp() && to.kind == TypeKind::kTime);
}

// The far dates that no timestamp can hold are not counted, since no real table has them.
bool CastMayFail(const DataType& from, const DataType& to) {
  if (to.is_text() || IsMoment(from) || WidensNumber(from, to)) return false;
  if (from.is_text() || from.is_real()) return true;
  return !to.is_real() && !(to.kind == TypeKind::kDecimal && IsNumberOrBoolean(from) &&
                            to.scale >= from.scale && WholeDigits(to) >= WholeDigits(from));
}

Kernel CastKernel(const DataType& from, const DataType& to, OnBadValue on_bad_value) {
  if (WidensNumber(from, to)) {
    return [options = arrow::compute::CastOptions::Unsafe(ToArrowType(to))](const Columns& values) {
      return Unwrap(arrow::compute::Cast(values[0], options)).make_array();
    };
  }
  return ValueKernel(to, [=](const Datum& value, std::deque<std::string>& texts) {
    const Datum converted = ConvertValue(from, value, to, texts);
    if (IsNull(converted) && on_bad_value == OnBadValue::kFail) {
      Fail(Errc::kInvalidArgument, "cannot convert '{}' to {}",
           FormatDatum(from, value).substr(0, kLongestShownValue), TypeName(to));
    }
    return converted;
  });
}

}  // namespace lakevec
