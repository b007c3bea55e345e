// A condition as a tree, and its evaluation on single values and on statistics. Each NOT has been
// pushed down into the leaves, and a leaf mostly compares one computed value, its *subject*, with
// constants. That is the form in which statistics and value indexes can answer it. Evaluation
// changes nothing, so threads may share a tree.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lakevec/format/datum.h"

namespace lakevec {

struct Expression;
using ExpressionPtr = std::shared_ptr<const Expression>;

// SQL's three truth values, in the order that makes AND a minimum and OR a maximum. A row *passes*
// a condition only if that is kTrue.
enum class Truth : uint8_t { kFalse, kUnknown, kTrue };

struct Predicate {
  enum class Op {
    kAll,      // AND. With no children it is true.
    kAny,      // OR. With no children it is false.
    kIsTrue,   // Of its one child. It is never unknown.
    kUnknown,  // The constant NULL.
    // The leaves with a subject follow.
    kIsNull,
    kCompare,
    kIn,
    kArrayContains,  // Whether any element of the subject is among the values.
    kCompareSubjects,
  };
  // Outcomes of a comparison, as bits.
  static constexpr int kLess = 1;
  static constexpr int kEqual = 2;
  static constexpr int kGreater = 4;

  Op op = Op::kAll;
  std::vector<Predicate> children;
  ExpressionPtr subject;
  ExpressionPtr
      other;         // The right side of kCompareSubjects, or a constant that `values` point into.
  int accepted = 0;  // The outcomes that pass a comparison.
  bool negated = false;  // Inverts kIsTrue, kIsNull, kIn and kArrayContains.
  // Whether a null in the list makes a miss unknown. For kIn, the list has such a null. For
  // kArrayContains it gives the meaning of = ANY, to which a null array is an empty one.
  bool null_is_unknown = false;
  std::vector<Datum> values;                       // The constants, ascending.
  std::shared_ptr<std::deque<std::string>> texts;  // Owns the text and bytes in `values`.

  static Predicate Constant(Truth truth);
  // Turns the tree into its NOT.
  void Negate();

  // For kIsNull, kCompare and kIn, the truth of a row whose subject is `value`. For
  // kCompareSubjects, `right` is the row's other one.
  Truth Test(const Datum& value, const Datum& right = {}) const;
  // Whether `value`, which must not be null, is one of `values`.
  bool Lists(const Datum& value) const;

  // Whether this is a leaf that a ValueIndex of its subject can answer.
  bool IsIndexableLeaf() const;
  // Whether `holds` is true of every leaf with a subject.
  bool AllLeaves(const std::function<bool(const Predicate&)>& holds) const;
};

// Returns -1, 0 or 1 in SQL's order, which differs from Java's only in that -0.0 equals 0.0.
int CompareAsSql(const Datum& a, const Datum& b);
inline bool PrecedesInSql(const Datum& a, const Datum& b) { return CompareAsSql(a, b) < 0; }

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
