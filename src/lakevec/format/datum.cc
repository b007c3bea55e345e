#include "lakevec/format/datum.h"

#include <fmt/core.h>

#include <bit>
#include <chrono>
#include <cmath>
#include <limits>

#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

uint64_t OrderedBits(double value) {
  const auto bits =
      std::bit_cast<uint64_t>(std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

// A bijection that spreads each bit over the whole word: the finalizer of SplitMix64.
uint64_t MixBits(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

std::string FormatDecimal(Int128 unscaled, size_t scale) {
  // A damaged file may hold the least integer, which has no negation.
  std::string digits = fmt::format("{}", unscaled).substr(unscaled < 0 ? 1 : 0);
  if (digits.size() <= scale) digits.insert(0, scale + 1 - digits.size(), '0');
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return (unscaled < 0 ? "-" : "") + digits;
}

std::string FormatDate(int64_t days) {
  // std::chrono's years end at 32,767, but the calendar repeats every 400.
  constexpr int64_t kDaysIn400Years = 146'097;
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(days % kDaysIn400Years))};
  const int64_t year = static_cast<int>(date.year()) + days / kDaysIn400Years * 400;
  return fmt::format("{:04}-{:02}-{:02}", year, static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()));
}

std::string FormatTimeOfDay(int64_t nanos) {
  const int64_t seconds = nanos / kNanosPerSecond;
  std::string text = fmt::format("{:02}:{:02}:{:02}.{:09}", seconds / 3600, seconds / 60 % 60,
                                 seconds % 60, nanos % kNanosPerSecond);
  while (text.ends_with("000")) text.resize(text.size() - 3);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace

int Compare(const Datum& a, const Datum& b) {
  const auto compare = [](const auto& x, const auto& y) { return x < y ? -1 : (y < x ? 1 : 0); };
  if (std::holds_alternative<double>(a) && std::holds_alternative<double>(b)) {
    return compare(OrderedBits(std::get<double>(a)), OrderedBits(std::get<double>(b)));
  }
  return compare(a, b);
}

uint64_t HashDatum(const Datum& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return MixBits(*integer);
  if (const auto* real = std::get_if<double>(&value)) return MixBits(OrderedBits(*real + 0.0));
  if (const auto* wide = std::get_if<Int128>(&value))
    return CombineHashes(static_cast<uint64_t>(*wide >> 64), MixBits(static_cast<uint64_t>(*wide)));
  if (const auto* text = std::get_if<std::string_view>(&value))
    return std::hash<std::string_view>()(*text);
  return 0x6E756C6C6E756C6C;  // Arbitrary.
}

uint64_t CombineHashes(uint64_t earlier, uint64_t last) { return MixBits(earlier) + last; }

void AppendSortKey(const Datum& value, bool last, std::string& out) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    PutBig(out, static_cast<uint64_t>(*integer) ^ kSignBit);
  } else if (const auto* real = std::get_if<double>(&value)) {
    PutBig(out, OrderedBits(*real));
  } else if (const auto* wide = std::get_if<Int128>(&value)) {
    PutBig(out, static_cast<uint64_t>(*wide >> 64) ^ kSignBit);
    PutBig(out, static_cast<uint64_t>(*wide));
  } else if (last) {
    out += std::get<std::string_view>(value);
  } else {
    // 00 00 ends the value, and sorts before 00 FF, which stands for a zero byte within it.
    for (const char byte : std::get<std::string_view>(value)) {
      out += byte;
      if (byte == 0) out += '\xFF';
    }
    out.append(2, '\0');
  }
}

std::string FormatDatum(const DataType& type, const Datum& value) {
  if (IsNull(value)) return "null";
  if (type.is_text()) return std::string(std::get<std::string_view>(value));
  if (type.is_bytes()) {
    std::string hex;
    for (const uint8_t byte : std::get<std::string_view>(value)) hex += fmt::format("{:02x}", byte);
    return hex;
  }
  if (type.is_timestamp()) {
    const Int128 nanos = std::get<Int128>(value);
    const Int128 days = FloorDiv(nanos, kNanosPerDay);
    return FormatDate(static_cast<int64_t>(days)) + " " +
           FormatTimeOfDay(static_cast<int64_t>(nanos - days * kNanosPerDay)) +
           (type.kind == TypeKind::kZonedTimestamp ? "Z" : "");
  }
  switch (type.kind) {
    case TypeKind::kBoolean:
      return std::get<int64_t>(value) != 0 ? "true" : "false";
    case TypeKind::kFloat:
      return fmt::format("{}", static_cast<float>(std::get<double>(value)));
    case TypeKind::kDouble:
      return fmt::format("{}", std::get<double>(value));
    case TypeKind::kDecimal:
      return FormatDecimal(std::get<Int128>(value), type.scale);
    case TypeKind::kDate:
      return FormatDate(std::get<int64_t>(value));
    case TypeKind::kTime:
      return FormatTimeOfDay(std::get<int64_t>(value) * kNanosPerMilli);
    default:
      return std::to_string(std::get<int64_t>(value));
  }
}

Int128 PowerOfTen(int exponent) {
  Int128 power = 1;
  for (int i = 0; i < exponent; ++i) power *= 10;
  return power;
}

Int128 FloorDiv(Int128 value, Int128 divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

}  // namespace lakevec
