#include "lakevec/filter/literal.h"

#include <arrow/util/value_parsing.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/format/uuid.h"

namespace lakevec {

std::pair<Int128, int> PlaceNumeral(std::string_view text, int scale, Int128 low, Int128 high) {
  const bool negative = text.starts_with('-');
  const std::pair<Int128, int> beyond = negative ? std::pair(low, -1) : std::pair(high, 1);
  // Of the numerals, only "nan" has an a, and only "inf" and "infinity" have an i. NaN is above
  // every number, whatever its sign.
  if (text.find_first_of("aA") != std::string_view::npos) return {high, 1};
  if (text.find_first_of("iI") != std::string_view::npos) return beyond;
  if (negative || text.starts_with('+')) text.remove_prefix(1);

  const size_t e = text.find_first_of("eE");
  const double exponent =
      e == std::string_view::npos ? 0 : ParseDouble(text.substr(e + 1)).value_or(0);
  std::string digits(text.substr(0, e));
  const size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  const auto whole_digits =
      static_cast<int64_t>(point) + scale + static_cast<int64_t>(std::clamp(exponent, -1e4, 1e4));

  const Int128 most = PowerOfTen(37);
  Int128 magnitude = 0;
  for (int64_t i = 0; i < whole_digits; ++i) {
    if (magnitude >= most) return beyond;
    magnitude = magnitude * 10 + (i < std::ssize(digits) ? digits[i] - '0' : 0);
  }
  const Int128 value = negative ? -magnitude : magnitude;
  if (value < low || value > high) return beyond;
  const bool more =
      digits.find_first_not_of('0', std::max<int64_t>(whole_digits, 0)) != std::string::npos;
  return {value, more ? beyond.second : 0};
}

std::optional<Int128> ParseIso(std::string text, bool zoned) {
  // Nanoseconds in 64 bits reach only the year 2262, so the fraction is read apart.
  Int128 nanos = 0;
  if (const size_t point = text.find('.'); point != text.npos) {
    constexpr size_t kEndOfSeconds = std::string_view("2026-01-31 12:30:00").size();
    const size_t digits =
        std::min(text.find_first_not_of("0123456789", point + 1), text.size()) - point - 1;
    if (point != kEndOfSeconds || digits < 1 || digits > 9) return std::nullopt;
    nanos = ParseInt(text.substr(point + 1, digits)).value_or(0) *
            PowerOfTen(9 - static_cast<int>(digits));
    text.erase(point, digits + 1);
  }
  int64_t seconds = 0;
  bool has_zone = false;
  if (!arrow::internal::ParseTimestampISO8601(text.data(), text.size(), arrow::TimeUnit::SECOND,
                                              &seconds, &has_zone) ||
      has_zone != zoned) {
    return std::nullopt;
  }
  return Int128{seconds} * kNanosPerSecond + nanos;
}

namespace {

std::string DescribeColumn(const Field& column) {
  return fmt::format("{} is {}",
                     column.name.empty() ? "the expression" : "column '" + column.name + "'",
                     column.type.ToString());
}

Placement PlaceTime(const std::string& text, const Field& column) {
  const TypeKind kind = column.type.kind;
  const std::optional<Int128> nanos = ParseIso(
      kind == TypeKind::kTime ? "1970-01-01 " + text : text, kind == TypeKind::kZonedTimestamp);
  if (!nanos) {
    constexpr std::array kExamples = {"2026-01-31", "12:30:00", "2026-01-31 12:30:00",
                                      "2026-01-31 12:30:00Z"};
    Fail(Errc::kInvalidArgument, "{}, but '{}' is not of the form '{}'", DescribeColumn(column),
         text, kExamples.at(static_cast<size_t>(kind) - static_cast<size_t>(TypeKind::kDate)));
  }
  if (column.type.is_timestamp()) return {*nanos};
  const Int128 unit = kind == TypeKind::kDate ? kNanosPerDay : kNanosPerMilli;
  return {static_cast<int64_t>(FloorDiv(*nanos, unit)), *nanos % unit != 0 ? 1 : 0};
}

Placement PlaceNumber(const std::string& text, const DataType& type) {
  if (type.is_real()) {
    const double value = ParseDouble(text).value_or(0);
    // Rounds to a FLOAT column's precision, so that 0.1 equals the float that prints as 0.1. Adding
    // 0.0 turns -0.0 into 0.0.
    const bool narrow =
        type.kind == TypeKind::kFloat && std::abs(value) <= std::numeric_limits<float>::max();
    return {(narrow ? static_cast<float>(value) : value) + 0.0};
  }
  if (type.kind == TypeKind::kDecimal) {
    const auto [value, side] = PlaceNumeral(text, type.scale, -PowerOfTen(38), PowerOfTen(38));
    return {value, side};
  }
  const auto [value, side] = PlaceNumeral(text, 0, std::numeric_limits<int64_t>::min(),
                                          std::numeric_limits<int64_t>::max());
  return {static_cast<int64_t>(value), side};
}

}  // namespace

Literal::Kind Literal::KindFor(const DataType& type) const {
  if (kind != Kind::kUntyped) return kind;
  if (type.kind == TypeKind::kBoolean && (text == "true" || text == "false")) return Kind::kBoolean;
  return type.is_number() ? Kind::kNumber : Kind::kText;
}

Placement Place(const Literal& literal, const Field& column, std::deque<std::string>& texts) {
  using Kind = Literal::Kind;
  const DataType& type = column.type;
  const Kind kind = literal.KindFor(type);
  if (kind == Kind::kBoolean && type.kind == TypeKind::kBoolean) {
    return {int64_t{literal.text == "true" ? 1 : 0}};
  }
  if (kind == Kind::kNumber && type.is_number()) {
    if (const auto integer = type.is_integer() ? ParseInt(literal.text) : std::nullopt)
      return {*integer};
    if (!ParseDouble(literal.text)) {
      Fail(Errc::kInvalidArgument, "{} is not a number, or is out of range", literal.text);
    }
    return PlaceNumber(literal.text, type);
  }
  if (kind == Kind::kText && type.is_bytes()) {
    if (const std::optional<std::string> uuid = ParseUuid(literal.text)) {
      return {.value = std::string_view(texts.emplace_back(*uuid)),
              .twin = std::string_view(texts.emplace_back(literal.text))};
    }
  }
  if ((kind == Kind::kText && type.is_text()) ||
      (kind >= Kind::kText && kind <= Kind::kBytes && type.is_bytes())) {
    return {std::string_view(texts.emplace_back(literal.text))};
  }
  if (kind == Kind::kText && type.kind >= TypeKind::kDate && !type.is_nested()) {
    return PlaceTime(literal.text, column);
  }
  constexpr std::array kNames = {"null", "a boolean", "a number", "text", "bytes", "a list"};
  Fail(Errc::kInvalidArgument, "{}, which cannot be compared with {}", DescribeColumn(column),
       kNames.at(static_cast<size_t>(kind)));
}

}  // namespace lakevec
