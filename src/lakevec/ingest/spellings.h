// Numbers, dates and vectors as people and programs write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/format/datum.h"
#include "lakevec/ingest/read_options.h"

namespace lakevec {

// Exactly digits * 10^exponent.
struct Numeral {
  // `mark` is '.' or ','. The other, a space or an apostrophe may divide the thousands.
  static std::optional<Numeral> Parse(std::string_view text, char mark);

  // Empty unless it is a whole multiple of 10^-scale, of at most 38 digits.
  std::optional<Int128> Scaled(int scale) const;
  // Empty unless the nearest double, or float, prints as these digits.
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

// nan, inf and their like.
std::optional<double> ParseNonFinite(std::string_view text);
// NA, NULL, None and their like, which mean null in a column that is not text.
bool IsNullWord(std::string_view text);

// Total, Sum and their like, which start a spreadsheet's last row.
bool IsTotalWord(std::string_view text);

// Such as 2026-01-31, 31.01.2026 17:00, 1/31/2026 5:00 PM or Jan 31, 2026.
struct Moment {
  // `order` is not kUnknown. Dotted dates start with the day, unless `order_given`.
  static std::optional<Moment> Parse(std::string_view text, DateOrder order, bool order_given);

  Int128 nanos = 0;  // Since 1970, in UTC if it has a zone.
  bool has_time = false;
  bool has_zone = false;
  bool year_first = false;
  char short_year = 0;  // The separator of three numbers of which any could be the year.
};

// Nanoseconds since midnight, of 17:00, 17:00:00.5 or 5:00 PM.
std::optional<int64_t> ParseTimeOfDay(std::string_view text);

// Appends the numbers of a vector as Python, NumPy, PyTorch, JSON or pgvector prints it, or of a
// bare row of numbers. Throws BadRow.
void ParseVector(std::string_view text, char mark, std::vector<float>& out);

}  // namespace lakevec
