// Binding turns each Syntax node into a Term, from the leaves up. A term stays in the form that its
// parent can use best: a literal has no type until it meets a value that has one, so that it can be
// compared exactly, and a condition stays a Predicate unless it is used as a value.
//
// Everything here throws kInvalidArgument, naming the position of the term that does not fit.
#pragma once

#include <optional>
#include <span>
#include <variant>

#include "lakevec/filter/casts.h"
#include "lakevec/filter/kernels.h"
#include "lakevec/filter/literal.h"
#include "lakevec/format/schema.h"

namespace lakevec {

// Always a constant. In UTC, a day has 24 hours.
struct Interval {
  Int128 months = 0;
  Int128 nanos = 0;
};

// The difference of two timestamps. It can only be compared with an interval.
struct Elapsed {
  ExpressionPtr later;
  ExpressionPtr earlier;
};

struct Term {
  SqlPosition position;
  std::variant<Literal, ExpressionPtr, Predicate, Interval, Elapsed> form;
  std::optional<DataType> written_type;  // Of a text literal, as in DATE '2026-01-31'.
  bool is_json = false;                  // Whether it is text that holds one JSON value.

  template <typename Form>
  const Form* As() const {
    return std::get_if<Form>(&form);
  }
  bool IsNullLiteral() const {
    return As<Literal>() != nullptr && As<Literal>()->kind == Literal::Kind::kNull;
  }
  bool IsConstant() const;
};

// The term as a value. A literal takes the type `beside` if it suits that.
ExpressionPtr Typed(const Term& term, const DataType* beside = nullptr);
// The terms as values of the one type in which they meet.
std::vector<ExpressionPtr> Unify(std::span<const Term> terms);
// A term that can be used several times without copying a tree.
Term Shareable(Term term);
Predicate ToCondition(Term term);

// `user` names the function or operator that needs the value.
ExpressionPtr ToText(const Term& term, std::string_view user);
// These three need a constant. The last two are empty for a null.
Literal ToLiteral(const Term& term);
std::optional<std::string> ConstantText(const Term& term, std::string_view user);
std::optional<int64_t> ConstantInteger(const Term& term, std::string_view user);

// Such as "column 'price' is DOUBLE".
std::string Describe(const Expression& expression);
// The expression must be a constant, and must outlive the result.
Datum ValueOf(const Expression& constant);

ExpressionPtr MakeColumn(SqlPosition position, const Schema& schema, size_t column);
ExpressionPtr MakeConstant(SqlPosition position, const DataType& type, const Datum& value);
ExpressionPtr MakeNull(SqlPosition position, const DataType& type);
ExpressionPtr MakeCast(SqlPosition position, ExpressionPtr value, const DataType& to,
                       OnBadValue on_bad_value = OnBadValue::kFail);

struct CallTraits {
  bool may_fail = false;
  // If not empty, the call extends the path of its one argument by this: see Expression::path.
  std::string step;
  size_t row_bytes = Expression::kUsualRowBytes;  // What the call adds to its arguments.
};
ExpressionPtr MakeCall(SqlPosition position, DataType type, std::vector<ExpressionPtr> arguments,
                       Kernel kernel, const CallTraits& traits = {});
// Completes `steps` and `may_fail` from the node's children. A call of constants is computed now.
ExpressionPtr MakeExpression(Expression expression);

}  // namespace lakevec
