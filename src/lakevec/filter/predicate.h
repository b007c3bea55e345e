// A filter as a tree, and its evaluation on single values and on statistics. Each NOT has been
// pushed down into the leaves, so SQL's three-valued logic comes down to one rule: apart from IS
// NULL, a leaf is false for a null. Evaluation changes nothing, so threads may share a tree.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/format/datum.h"

namespace lakevec {

struct Predicate {
  // kAll is AND and kAny is OR. The others are leaves.
  enum class Op { kAll, kAny, kIsNull, kCompare, kCompareColumns, kIn, kLike, kArrayContains };
  // Outcomes of a comparison, as bits.
  static constexpr int kLess = 1;
  static constexpr int kEqual = 2;
  static constexpr int kGreater = 4;

  Op op = Op::kAll;
  std::vector<Predicate> children;  // With none, kAll is true and kAny is false.
  size_t column = 0;                // A leaf's column, as a position in the schema's fields.
  size_t other_column = 0;          // The right side of kCompareColumns.
  int accepted = 0;                 // The outcomes that pass a comparison.
  bool negated = false;             // Inverts a leaf. Comparisons invert `accepted` instead.
  std::vector<Datum> values;        // The constants, ascending; for kLike, the pattern.
  std::optional<char> escape;       // Of a LIKE pattern.

  // Whether a row with `value` in `column` passes a kIsNull, kCompare, kIn or kLike leaf.
  bool Passes(const Datum& value) const;
  // Whether a row with `value` in `column` and `other` in `other_column` passes kCompareColumns.
  bool Passes(const Datum& value, const Datum& other) const;
  // Whether `value`, which must not be null, is one of `values`. The caller evaluates
  // kArrayContains by asking this of each element.
  bool Lists(const Datum& value) const;
};

// What statistics say of a column. A null bound is unknown.
struct Bounds {
  Datum min;
  Datum max;
  bool may_be_null = true;
  bool may_be_set = true;  // Whether any row may hold a value that is not null.
};

// Returns false only if no row within the bounds can pass, so that a file or partition can be
// skipped. True promises nothing.
bool MayMatch(const Predicate& predicate, const std::function<Bounds(size_t column)>& bounds_of);

}  // namespace lakevec
