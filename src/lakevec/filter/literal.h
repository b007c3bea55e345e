// The constants in a filter. A Literal has no column type of its own; Place converts it to a value
// of the column that it is compared with, and records any rounding so that the comparison stays
// exact.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/format/datum.h"

namespace lakevec {

struct Literal {
  // kUntyped is a value from a command line, which is a boolean, a number or text as its use needs.
  enum class Kind { kNull, kBoolean, kNumber, kText, kBytes, kList, kUntyped };

  Kind kind = Kind::kNull;
  // A number keeps its digits, so that it can be compared exactly. Dates and times are ISO text.
  std::string text;
  std::vector<Literal> items;  // The elements of a kList.

  // The kind that it has beside a value of `type`. That is never kUntyped.
  Kind KindFor(const DataType& type) const;
};

// Where a literal lies among the values of a type.
struct Placement {
  Datum value;
  // Zero if the literal equals `value`. Otherwise the type cannot hold the literal, which lies
  // above (1) or below (-1) `value` with no value of the type between them: 2.5 as an integer is
  // {2, 1}.
  int side = 0;
  // If not null, a second value that equals the literal. Compared with a column of bytes, the text
  // of a UUID equals both the UUID's 16 bytes (`value`) and the text's own 36 bytes (`twin`).
  Datum twin;
};

// Places `literal` among the values of `column`'s type. Text and bytes in the result point into
// strings that are appended to `texts`. Throws kInvalidArgument if the literal cannot be compared
// with the column, as a null or a list never can. For a computed value, `column` has no name.
Placement Place(const Literal& literal, const Field& column, std::deque<std::string>& texts);

// Places the decimal numeral `text`, multiplied by 10^scale, among the integers from `low` to
// `high`. Returns the value, rounded toward zero and clamped, and the side, as in Placement.
std::pair<Int128, int> PlaceNumeral(std::string_view text, int scale, Int128 low, Int128 high);

// Parses ISO 8601 text to nanoseconds since 1970. Empty if the text is malformed, or if `zoned`
// does not match whether it has a time zone.
std::optional<Int128> ParseIso(std::string text, bool zoned);

}  // namespace lakevec
