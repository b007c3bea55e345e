#include "lakevec/filter/evaluator.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <numeric>

#include "lakevec/base/context.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

Evaluator::Rows Without(const Evaluator::Rows& rows, const Evaluator::Rows& others) {
  Evaluator::Rows rest;
  std::ranges::set_difference(rows, others, std::back_inserter(rest));
  return rest;
}

std::vector<Truth> TestContains(const Predicate& leaf, const arrow::ListArray& arrays) {
  const ColumnView elements(*arrays.values());
  std::vector<Truth> truths(arrays.length(), Truth::kUnknown);
  for (int64_t row = 0; row < arrays.length(); ++row) {
    if (arrays.IsNull(row) && !leaf.null_is_unknown) continue;
    const int32_t end = arrays.IsNull(row) ? 0 : arrays.value_offset(row + 1);
    bool found = false;
    bool has_null = false;
    for (int32_t i = arrays.value_offset(row); i < end && !found; ++i) {
      const Datum element = elements[i];
      has_null |= IsNull(element);
      found = !IsNull(element) && leaf.Lists(element);
    }
    if (!found && has_null && leaf.null_is_unknown) continue;
    truths[row] = found != leaf.negated ? Truth::kTrue : Truth::kFalse;
  }
  return truths;
}

Column ToBooleans(std::span<const Truth> truths) {
  std::vector<Datum> values(truths.size());
  for (size_t i = 0; i < truths.size(); ++i) {
    if (truths[i] != Truth::kUnknown) values[i] = int64_t{truths[i] == Truth::kTrue ? 1 : 0};
  }
  return BuildColumn({TypeKind::kBoolean}, values);
}

}  // namespace

Evaluator::Rows Evaluator::FirstRows(size_t count) {
  Rows rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

size_t Evaluator::RowsAtOnce(const Predicate& leaf) {
  constexpr size_t kBytesAtOnce = 8 << 20;
  return 1 +
         kBytesAtOnce / (leaf.subject->row_bytes + (leaf.other ? leaf.other->row_bytes : 0) + 1);
}

Column Evaluator::Read(size_t column, const Rows& rows) {
  if (columns_.size() <= column) columns_.resize(column + 1);
  Column& whole = columns_[column];
  if (!whole) whole = read_(column);
  if (rows.back() - rows.front() + 1 == rows.size())
    return whole->Slice(rows.front(), std::ssize(rows));
  std::vector<RowRef> wanted;
  wanted.reserve(rows.size());
  for (const uint32_t row : rows) wanted.push_back({0, row});
  return Gather(whole->type(), {&whole, 1}, wanted);
}

Column Evaluator::Values(const Expression& expression, const Rows& rows) {
  switch (expression.kind) {
    case Expression::Kind::kColumn:
      return Read(expression.column, rows);
    case Expression::Kind::kConstant:
      return Gather(expression.constant->type(), {&expression.constant, 1},
                    std::vector(rows.size(), RowRef{0, 0}));
    case Expression::Kind::kTruth:
      return ToBooleans(Truths(expression.conditions[0], rows));
    case Expression::Kind::kCase:
    case Expression::Kind::kCoalesce:
      return Choose(expression, rows);
    case Expression::Kind::kCall:
      break;
  }
  CheckCancellation();
  Columns arguments;
  for (const ExpressionPtr& argument : expression.arguments)
    arguments.push_back(Values(*argument, rows));
  return expression.position.Blame([&] { return expression.kernel(arguments); });
}

Column Evaluator::Choose(const Expression& choice, const Rows& rows) {
  Columns branches;
  std::vector<RowRef> chosen(rows.size());
  Rows undecided = rows;
  for (size_t b = 0; b < choice.arguments.size() && !undecided.empty(); ++b) {
    const Rows taken =
        b < choice.conditions.size() ? Passing(choice.conditions[b], undecided) : undecided;
    if (taken.empty()) continue;
    const Column values = Values(*choice.arguments[b], taken);
    Rows decided;
    for (uint32_t i = 0, at = 0; i < taken.size(); ++i) {
      if (choice.kind == Expression::Kind::kCoalesce && values->IsNull(i)) continue;
      while (rows[at] != taken[i]) ++at;
      chosen[at] = {static_cast<uint32_t>(branches.size()), i};
      decided.push_back(taken[i]);
    }
    branches.push_back(values);
    undecided = Without(undecided, decided);
  }
  return Gather(ToArrowType(choice.type), branches, chosen);
}

std::vector<Truth> Evaluator::ChainTruths(const Predicate& chain, const Rows& rows) {
  const bool is_all = chain.op == Predicate::Op::kAll;
  const Truth decisive = is_all ? Truth::kFalse : Truth::kTrue;
  std::vector<Truth> truths(rows.size(), is_all ? Truth::kTrue : Truth::kFalse);
  for (const Predicate& child : chain.children) {
    Rows undecided;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (truths[i] != decisive) undecided.push_back(rows[i]);
    }
    if (undecided.empty()) break;
    const std::vector<Truth> own = Truths(child, undecided);
    auto next = own.begin();
    for (Truth& truth : truths) {
      if (truth != decisive) truth = is_all ? std::min(truth, *next++) : std::max(truth, *next++);
    }
  }
  return truths;
}

std::vector<Truth> Evaluator::Truths(const Predicate& predicate, const Rows& rows) {
  if (predicate.op == Predicate::Op::kAll || predicate.op == Predicate::Op::kAny)
    return ChainTruths(predicate, rows);
  std::vector<Truth> truths(rows.size(), Truth::kUnknown);
  if (predicate.op == Predicate::Op::kUnknown) return truths;
  if (predicate.op == Predicate::Op::kIsTrue) {
    std::ranges::transform(Truths(predicate.children[0], rows), truths.begin(), [&](Truth truth) {
      return (truth == Truth::kTrue) != predicate.negated ? Truth::kTrue : Truth::kFalse;
    });
    return truths;
  }
  CheckCancellation();
  const Column subject = Values(*predicate.subject, rows);
  if (predicate.op == Predicate::Op::kArrayContains)
    return TestContains(predicate, static_cast<const arrow::ListArray&>(*subject));
  const ColumnView values(*subject);
  if (predicate.op != Predicate::Op::kCompareSubjects) {
    for (size_t i = 0; i < rows.size(); ++i) truths[i] = predicate.Test(values[i]);
    return truths;
  }
  const Column other = Values(*predicate.other, rows);
  const ColumnView others(*other);
  for (size_t i = 0; i < rows.size(); ++i) truths[i] = predicate.Test(values[i], others[i]);
  return truths;
}

Evaluator::Rows Evaluator::Passing(const Predicate& predicate, Rows rows) {
  if (rows.empty()) return rows;
  if (predicate.op == Predicate::Op::kAll) {
    for (const Predicate& child : predicate.children) rows = Passing(child, std::move(rows));
    return rows;
  }
  const std::vector<Truth> truths = Truths(predicate, rows);
  size_t kept = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[kept] = rows[i];
    kept += truths[i] == Truth::kTrue ? 1 : 0;
  }
  rows.resize(kept);
  return rows;
}

}  // namespace lakevec
