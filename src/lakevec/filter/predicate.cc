#include "lakevec/filter/predicate.h"

#include <algorithm>

#include "lakevec/filter/expression.h"

namespace lakevec {
namespace {

// Predicate::kLess, kEqual or kGreater, as `a` compares with `b`.
int Outcome(const Datum& a, const Datum& b) { return 1 << (CompareAsSql(a, b) + 1); }

bool MayPass(const Predicate& leaf, const Bounds& bounds) {
  if (leaf.op == Predicate::Op::kIsNull) {
    return leaf.negated ? bounds.may_be_set : bounds.may_be_null;
  }
  if (!bounds.may_be_set) return false;
  if (IsNull(bounds.min) || IsNull(bounds.max)) return true;
  if (leaf.op == Predicate::Op::kCompare) {
    // Values within the bounds can give any outcome from `lowest` to `highest`. Both are single
    // bits, so 2 * highest - lowest is the mask of that range.
    const int lowest = Outcome(bounds.min, leaf.values[0]);
    const int highest = Outcome(bounds.max, leaf.values[0]);
    return (leaf.accepted & (2 * highest - lowest)) != 0;
  }
  if (leaf.op == Predicate::Op::kIn && !leaf.negated) {
    const auto first = std::ranges::lower_bound(leaf.values, bounds.min, PrecedesInSql);
    return first != leaf.values.end() && !PrecedesInSql(bounds.max, *first);
  }
  return true;
}

}  // namespace

int CompareAsSql(const Datum& a, const Datum& b) {
  const auto* integer = std::get_if<int64_t>(&a);
  if (const auto* other = std::get_if<int64_t>(&b); integer != nullptr && other != nullptr) {
    return *integer < *other ? -1 : *integer > *other ? 1 : 0;
  }
  if (const auto* real = std::get_if<double>(&a)) {
    return Compare(*real + 0.0, std::get<double>(b) + 0.0);
  }
  return Compare(a, b);
}

Predicate Predicate::Constant(Truth truth) {
  return {truth == Truth::kTrue ? Op::kAll : truth == Truth::kFalse ? Op::kAny : Op::kUnknown};
}

void Predicate::Negate() {
  if (op == Op::kAll || op == Op::kAny) {
    op = op == Op::kAll ? Op::kAny : Op::kAll;
    for (Predicate& child : children) child.Negate();
  } else if (op == Op::kCompare || op == Op::kCompareSubjects) {
    accepted ^= kLess | kEqual | kGreater;
  } else {
    negated = !negated;
  }
}

bool Predicate::Lists(const Datum& value) const {
  return std::ranges::binary_search(values, value, PrecedesInSql);
}

Truth Predicate::Test(const Datum& value, const Datum& right) const {
  const auto truth = [](bool holds) { return holds ? Truth::kTrue : Truth::kFalse; };
  if (op == Op::kIsNull) return truth(IsNull(value) != negated);
  if (IsNull(value)) return Truth::kUnknown;
  if (op == Op::kIn) {
    const bool listed = Lists(value);
    return !listed && null_is_unknown ? Truth::kUnknown : truth(listed != negated);
  }
  const Datum& with = op == Op::kCompare ? values[0] : right;
  return IsNull(with) ? Truth::kUnknown : truth((accepted & Outcome(value, with)) != 0);
}

bool Predicate::IsIndexableLeaf() const {
  if (!subject || subject->path.empty() || op == Op::kCompareSubjects) return false;
  if (op != Op::kArrayContains) return !subject->type.is_nested() && !subject->type.is_blob();
  return !subject->type.children[0].type.is_nested() && !(negated && null_is_unknown);
}

bool Predicate::AllLeaves(const std::function<bool(const Predicate&)>& holds) const {
  if (subject) return holds(*this);
  return std::ranges::all_of(children,
                             [&](const Predicate& child) { return child.AllLeaves(holds); });
}

bool MayMatch(const Predicate& predicate, const std::function<Bounds(size_t column)>& bounds_of) {
  const auto may_match = [&](const Predicate& child) { return MayMatch(child, bounds_of); };
  switch (predicate.op) {
    case Predicate::Op::kAll:
      return std::ranges::all_of(predicate.children, may_match);
    case Predicate::Op::kAny:
      return std::ranges::any_of(predicate.children, may_match);
    case Predicate::Op::kIsTrue:
      return predicate.negated || may_match(predicate.children[0]);
    case Predicate::Op::kUnknown:
      return false;
    default:
      return predicate.subject->kind != Expression::Kind::kColumn ||
             MayPass(predicate, bounds_of(predicate.subject->column));
  }
}

}  // namespace lakevec
