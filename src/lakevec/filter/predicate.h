// A filter as a tree. Each NOT has been pushed down into the leaves, so SQL's three-valued logic
// comes down to one rule: apart from IS NULL, a leaf is false for a null.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/format/datum.h"

namespace lakevec {

struct Predicate {
  enum class Op { kAll, kAny, kIsNull, kCompare, kCompareColumns, kIn, kLike, kArrayContains };
  // Outcomes of a comparison, as bits.
  static constexpr int kLess = 1;
  static constexpr int kEqual = 2;
  static constexpr int kGreater = 4;

  Op op = Op::kAll;
  std::vector<Predicate> children;  // With none, kAll is true and kAny is false.
  size_t column = 0;
  size_t other_column = 0;
  int accepted = 0;            // The outcomes that pass a comparison.
  bool negated = false;        // For the leaves that are not comparisons.
  std::vector<Datum> values;   // Ascending.
  std::optional<char> escape;  // Of a LIKE pattern.

  // For kIsNull, kCompare, kIn and kLike.
  bool Passes(const Datum& value) const;
  // For kCompareColumns.
  bool Passes(const Datum& value, const Datum& other) const;
  // Whether `value`, which is not null, is one of `values`.
  bool Lists(const Datum& value) const;
};

// What statistics say of a column. A null bound is unknown.
struct Bounds {
  Datum min;
  Datum max;
  bool may_be_null = true;
  bool may_be_set = true;
};

// False only if no row within the bounds can pass.
bool MayMatch(const Predicate& predicate, const std::function<Bounds(size_t column)>& bounds_of);

}  // namespace lakevec
