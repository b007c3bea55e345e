// Parses single numbers, dates, times and vectors in the ways that people and programs write them.
// A result also records how the value was written, which ColumnSurvey uses to infer the column's
// type.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/format/datum.h"
#include "lakevec/ingest/text/read_options.h"

namespace lakevec {

// A decimal number, held without rounding as digits * 10^exponent.
struct Numeral {
  // `mark` is the decimal mark, '.' or ','. The other of the two, a space or an apostrophe may
  // separate the thousands.
  static std::optional<Numeral> Parse(std::string_view text, char mark);

  // The number times 10^scale. Empty unless that is an integer of at most 38 digits.
  std::optional<Int128> Scaled(int scale) const;
  // The nearest double, or the nearest float if `single`. Empty if printing it would not give these
  // digits back.
  std::optional<double> Real(bool single) const;
  bool Equals(const Numeral& other) const {
    return digits == other.digits && exponent == other.exponent;
  }

  bool negative = false;
  std::string digits;  // Without zeros at either end.
  int64_t exponent = 0;

  // How it was written.
  bool fraction = false;
  bool scientific = false;
  bool grouped = false;
  bool padded = false;  // With a plus or a leading zero, as codes and telephone numbers are.
};

// Whether no other integer rounds to the same double as `value` does.
inline bool IsExactInDouble(Int128 value) {
  constexpr int64_t kLimit = int64_t{1} << 53;
  return value > -kLimit && value < kLimit;
}

// The text with ASCII in place of the full-width forms that East Asian keyboards type, such as
// U+FF11 for 1. Empty if it has none.
std::optional<std::string> WithoutFullWidth(std::string_view text);

// An amount of money, such as -$12.50 or 12,50 €.
struct Amount {
  // Empty unless a currency sign stands at either end of a short `text`.
  static std::optional<Amount> Split(std::string_view text);

  std::string_view currency;  // Points to a constant.
  std::string number;
};

// Whether `text` is a number, perhaps with a currency, a unit or an accountant's brackets.
bool ResemblesNumber(std::string_view text);

// Parses nan, inf and their variants. Empty for any other text.
std::optional<double> ParseNonFinite(std::string_view text);
// Whether `text` is a word such as NA, NULL or None, which means null in a column that is not text.
bool IsNullWord(std::string_view text);

// Whether `text` is a word such as Total or Sum, which starts a spreadsheet's row of totals.
bool IsTotalWord(std::string_view text);

// A date with an optional time and zone, such as 2026-01-31, 31.01.2026 17:00, 1/31/2026 5:00 PM or
// Jan 31, 2026.
struct DateTime {
  // `order` must not be kUnknown. A date with dots always starts with the day, unless `order_given`
  // says that the user chose the order.
  static std::optional<DateTime> Parse(std::string_view text, DateOrder order, bool order_given);

  Int128 nanos = 0;  // Since 1970, in UTC if it has a zone.
  bool has_time = false;
  bool has_zone = false;
  bool year_first = false;
  // For a date such as 10/11/12, in which any part could be the year, its separator. Otherwise
  // zero.
  char short_year = 0;
};

// Nanoseconds since midnight, of 17:00, 17:00:00.5 or 5:00 PM.
std::optional<int64_t> ParseTimeOfDay(std::string_view text);

// Appends the numbers of a vector as Python, NumPy, PyTorch, JSON or pgvector prints it, or of a
// bare row of numbers. `mark` is the decimal mark, or zero if that is unknown. Throws BadRow.
void ParseVector(std::string_view text, char mark, std::vector<float>& out);
// The numbers that ParseVector finds in `text`, or none if it holds anything else.
std::vector<float> NumbersIn(std::string_view text, char mark);

}  // namespace lakevec
