// A constant in a filter, before it is known what it will be compared with.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "lakevec/format/datum.h"

namespace lakevec {

struct Literal {
  enum class Kind { kNull, kBoolean, kNumber, kText, kBytes, kList };

  Kind kind = Kind::kNull;
  // A number keeps its digits, so that it can be compared exactly. Dates and times are ISO text.
  std::string text;
  std::vector<Literal> items;
};

// Where a literal lies among the values of a type.
struct Placement {
  Datum value;
  // Zero if it is `value`. Otherwise it lies above (1) or below (-1) that, with no value between.
  int side = 0;
  // If not null, a second value that equals it. Among bytes, the text of a UUID stands both for
  // itself and for the UUID's 16 bytes.
  Datum twin;
};

// `literal` is neither null nor a list. Text is kept in `texts`. Throws kInvalidArgument if the two
// cannot be compared.
Placement Place(const Literal& literal, const Field& column, std::deque<std::string>& texts);

}  // namespace lakevec
