// SQL's functions and operators. Each is a binder: it checks its arguments and builds a Term. To
// add one, write its binder and list it at the end of the file for its kind of values.
#pragma once

#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "lakevec/filter/term.h"

namespace lakevec {

struct SqlCall {
  std::string_view name;  // As in Syntax::text.
  SqlPosition position;
  std::vector<Term> arguments;
  std::optional<DataType> type;  // The target of a cast.

  template <typename Form>
  Term Gives(Form form) const {
    return {position, std::move(form)};
  }
};

struct SqlFunction {
  static constexpr size_t kMany = std::numeric_limits<size_t>::max();

  std::string_view name;
  size_t least_arguments;
  size_t most_arguments;
  Term (*bind)(SqlCall& call);  // It may move from the arguments.
};

std::span<const SqlFunction> ConditionFunctions();
std::span<const SqlFunction> ChoiceFunctions();
std::span<const SqlFunction> NumberFunctions();
std::span<const SqlFunction> TextFunctions();
std::span<const SqlFunction> PatternFunctions();
std::span<const SqlFunction> TimeFunctions();
std::span<const SqlFunction> NestedFunctions();
std::span<const SqlFunction> JsonFunctions();

// What the files share follows.

// `accepted` is as in Predicate.
Predicate BindComparison(const Term& left, int accepted, const Term& right);
// Adds to a kIn or kArrayContains leaf the values of `type` that equal `literal`, if any do. The
// caller sorts them.
void AddListedValue(Predicate& leaf, const Field& field, const Literal& literal,
                    SqlPosition position);
// A leaf whose subject is a constant becomes a constant.
Predicate Folded(Predicate leaf);
Term BindArrayContains(SqlCall& call);

ExpressionPtr BindLower(SqlPosition position, const ExpressionPtr& text);

// Binds +, - and * of dates, timestamps and intervals. Empty if neither argument is one.
std::optional<Term> BindTimeArithmetic(SqlCall& call);
Predicate CompareElapsed(const Elapsed& elapsed, int accepted, const Term& interval);

// The text of a JSON value, as ->> gives it.
ExpressionPtr UnquoteJson(const Term& json);

}  // namespace lakevec
