#include "lakevec/filter/term.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/util/utf8.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/filter/evaluator.h"
#include "lakevec/format/uuid.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

// BETWEEN, nullif and others evaluate an argument twice, so nesting them doubles the work each
// time.
constexpr size_t kMaxExpressionSteps = 100'000;

bool IsTimeOrMoment(const DataType& type) {
  return type.kind >= TypeKind::kDate && !type.is_nested();
}

ExpressionPtr ConstantOf(SqlPosition position, const DataType& type, const Column& value) {
  return std::make_shared<Expression>(Expression{.kind = Expression::Kind::kConstant,
                                                 .type = type,
                                                 .position = position,
                                                 .constant = value,
                                                 .row_bytes = MemoryBytes(value)});
}

// A numeral is the narrowest of INT, BIGINT and DECIMAL that holds it, and a DOUBLE if it has an
// exponent. Beside a narrower integer or a real number, it takes that type.
ExpressionPtr TypeNumeral(SqlPosition position, const std::string& text, const DataType* beside) {
  const std::optional<double> real = ParseDouble(text);
  if (!real) position.Fail(fmt::format("{} is not a number, or is out of range", text));
  const auto digits = static_cast<int32_t>(std::ranges::count_if(text, IsDigit));
  if (text.find_first_not_of("+-.0123456789") != std::string::npos || digits > kMaxDecimalDigits)
    return MakeConstant(position, {TypeKind::kDouble}, *real);
  if (beside != nullptr && beside->is_real()) return MakeConstant(position, {beside->kind}, *real);
  if (const std::optional<int64_t> integer = ParseInt(text)) {
    const auto fits = [&](TypeKind kind) {
      const int bits = 8 << (static_cast<int>(kind) - static_cast<int>(TypeKind::kTinyInt));
      return *integer >= -(Int128{1} << (bits - 1)) && *integer < Int128{1} << (bits - 1);
    };
    if (beside != nullptr && beside->is_integer() && fits(beside->kind))
      return MakeConstant(position, {beside->kind}, *integer);
    return MakeConstant(position, {fits(TypeKind::kInt) ? TypeKind::kInt : TypeKind::kBigInt},
                        *integer);
  }
  const size_t point = text.find('.');
  const auto scale = static_cast<int32_t>(point == std::string::npos ? 0 : text.size() - point - 1);
  const Int128 limit = PowerOfTen(kMaxDecimalDigits);
  return MakeConstant(position, DecimalType(digits, scale),
                      PlaceNumeral(text, scale, -limit, limit).first);
}

ExpressionPtr TypeList(const Term& term, const DataType* beside) {
  if (beside == nullptr || beside->kind != TypeKind::kArray || beside->children[0].type.is_nested())
    term.position.Fail("expected one value, but found a list");
  const DataType& type = beside->children[0].type;
  std::vector<ExpressionPtr> elements;  // They own the text in `values`.
  std::vector<Datum> values;
  for (const Literal& item : term.As<Literal>()->items) {
    elements.push_back(MakeCast(term.position, Typed({term.position, item}, &type), type));
    values.push_back(ValueOf(*elements.back()));
    if (IsNull(values.back()) && !type.nullable) term.position.Fail("the list cannot hold a null");
  }
  const auto ends = std::vector<int32_t>{0, static_cast<int32_t>(values.size())};
  return ConstantOf(
      term.position, *beside,
      std::make_shared<arrow::ListArray>(ToArrowType(*beside), 1, arrow::Buffer::FromVector(ends),
                                         BuildColumn(type, values)));
}

ExpressionPtr TypeText(SqlPosition position, const std::string& text, const DataType& wanted) {
  if (wanted.is_bytes())
    return MakeConstant(position, wanted, std::string_view(ParseUuid(text).value_or(text)));
  arrow::util::InitializeUTF8();
  if (!arrow::util::ValidateUTF8(text)) position.Fail("the text is not valid UTF-8");
  const ExpressionPtr constant = MakeConstant(position, TextType(), std::string_view(text));
  return IsTimeOrMoment(wanted) ? MakeCast(position, constant, wanted) : constant;
}

ExpressionPtr TypeLiteral(const Term& term, const DataType* beside) {
  const Literal& literal = *term.As<Literal>();
  const DataType wanted = term.written_type.value_or(beside != nullptr ? *beside : TextType());
  switch (literal.KindFor(wanted)) {
    case Literal::Kind::kNull:
      return MakeNull(term.position, beside != nullptr ? *beside : DataType{TypeKind::kInt});
    case Literal::Kind::kBoolean:
      return MakeConstant(term.position, {TypeKind::kBoolean},
                          int64_t{literal.text == "true" ? 1 : 0});
    case Literal::Kind::kNumber:
      return TypeNumeral(term.position, literal.text, beside);
    case Literal::Kind::kBytes:
      return MakeConstant(term.position, DataType::Parse("BYTES"), std::string_view(literal.text));
    case Literal::Kind::kList:
      return TypeList(term, beside);
    default:
      return TypeText(term.position, literal.text, wanted);
  }
}

void AddChild(Expression& parent, const ExpressionPtr& child) {
  if (!child) return;
  parent.steps += child->steps;
  parent.row_bytes += child->row_bytes;
  parent.may_fail |= child->may_fail;
}

}  // namespace

bool Term::IsConstant() const {
  if (const auto* value = As<ExpressionPtr>()) return (*value)->kind == Expression::Kind::kConstant;
  return As<Literal>() != nullptr || As<Interval>() != nullptr;
}

ExpressionPtr Typed(const Term& term, const DataType* beside) {
  if (const auto* value = term.As<ExpressionPtr>()) return *value;
  if (term.As<Literal>() != nullptr) return TypeLiteral(term, beside);
  if (const auto* condition = term.As<Predicate>()) {
    return MakeExpression({.kind = Expression::Kind::kTruth,
                           .type = {TypeKind::kBoolean},
                           .position = term.position,
                           .conditions = {*condition}});
  }
  term.position.Fail(
      term.As<Interval>() != nullptr
          ? "an interval can only be added to or subtracted from a date or a timestamp"
          : "the difference of two timestamps can only be compared with an interval");
}

std::vector<ExpressionPtr> Unify(std::span<const Term> terms) {
  std::vector<ExpressionPtr> values(terms.size());
  std::optional<DataType> common;
  // Literals come after all that has a type of its own, and nulls last.
  for (const int round : {0, 1, 2}) {
    for (size_t i = 0; i < terms.size(); ++i) {
      const Term& term = terms[i];
      const bool has_type = term.As<Literal>() == nullptr || term.written_type;
      if (round != (has_type ? 0 : term.IsNullLiteral() ? 2 : 1)) continue;
      values[i] = Typed(term, common ? &*common : nullptr);
      const DataType before = common.value_or(values[i]->type);
      common = CommonType(before, values[i]->type);
      if (!common) {
        term.position.Fail(fmt::format("cannot mix {} with {}; CAST one of them", TypeName(before),
                                       TypeName(values[i]->type)));
      }
    }
  }
  for (ExpressionPtr& value : values) value = MakeCast(value->position, value, common.value());
  return values;
}

Term Shareable(Term term) {
  if (term.As<Predicate>() != nullptr) term.form = Typed(term);
  return term;
}

Predicate ToCondition(Term term) {
  if (auto* condition = std::get_if<Predicate>(&term.form)) return std::move(*condition);
  const DataType boolean{TypeKind::kBoolean};
  const ExpressionPtr value = Typed(term, &boolean);
  if (value->type.kind != TypeKind::kBoolean) {
    term.position.Fail(
        fmt::format("expected a comparison or another condition, but {}", Describe(*value)));
  }
  const Predicate is_true{.op = Predicate::Op::kCompare,
                          .subject = value,
                          .accepted = Predicate::kEqual,
                          .values = {int64_t{1}}};
  return term.IsConstant() ? Predicate::Constant(is_true.Test(ValueOf(*value))) : is_true;
}

ExpressionPtr ToText(const Term& term, std::string_view user) {
  const DataType text = TextType();
  ExpressionPtr value = Typed(term, &text);
  if (!value->type.is_text())
    term.position.Fail(fmt::format("{} needs text, but {}", user, Describe(*value)));
  return value;
}

Literal ToLiteral(const Term& term) {
  if (const auto* literal = term.As<Literal>()) return *literal;
  const ExpressionPtr constant = Typed(term);
  if (!term.IsConstant()) term.position.Fail("expected a value, but found a column");
  const DataType& type = constant->type;
  const Datum value = ValueOf(*constant);
  if (IsNull(value)) return {};
  if (type.is_nested()) term.position.Fail("expected a value, but found a computed list");
  if (type.is_bytes())
    return {Literal::Kind::kBytes, std::string(std::get<std::string_view>(value))};
  if (type.kind == TypeKind::kBoolean) return {Literal::Kind::kBoolean, FormatDatum(type, value)};
  return {type.is_number() ? Literal::Kind::kNumber : Literal::Kind::kText,
          FormatDatum(type, value)};
}

std::optional<std::string> ConstantText(const Term& term, std::string_view user) {
  ToText(term, user);
  Literal literal = ToLiteral(term);
  return literal.kind == Literal::Kind::kNull ? std::nullopt
                                              : std::optional(std::move(literal.text));
}

std::optional<int64_t> ConstantInteger(const Term& term, std::string_view user) {
  const Literal literal = ToLiteral(term);
  if (literal.kind == Literal::Kind::kNull) return std::nullopt;
  const std::optional<int64_t> integer = ParseInt(literal.text);
  if (literal.KindFor({TypeKind::kInt}) != Literal::Kind::kNumber || !integer)
    term.position.Fail(fmt::format("{} needs a whole number here", user));
  return integer;
}

std::string Describe(const Expression& expression) {
  const bool is_value = expression.kind == Expression::Kind::kConstant;
  return fmt::format("{} is {}",
                     !expression.name.empty() ? "column '" + expression.name + "'"
                     : is_value               ? "the value"
                                              : "the expression",
                     TypeName(expression.type));
}

Datum ValueOf(const Expression& constant) { return ColumnView(*constant.constant)[0]; }

ExpressionPtr MakeColumn(SqlPosition position, const Schema& schema, size_t column) {
  return std::make_shared<Expression>(Expression{.kind = Expression::Kind::kColumn,
                                                 .type = schema.fields[column].type,
                                                 .position = position,
                                                 .column = column,
                                                 .name = schema.fields[column].name,
                                                 .path = std::to_string(column)});
}

ExpressionPtr MakeConstant(SqlPosition position, const DataType& type, const Datum& value) {
  return ConstantOf(position, type, BuildColumn(type, {&value, 1}));
}

ExpressionPtr MakeNull(SqlPosition position, const DataType& type) {
  return ConstantOf(position, type, Unwrap(arrow::MakeArrayOfNull(ToArrowType(type), 1)));
}

ExpressionPtr MakeCast(SqlPosition position, ExpressionPtr value, const DataType& to,
                       OnBadValue on_bad_value) {
  const DataType from = value->type;
  if (HaveLikeColumns(from, to)) return value;
  if (value->kind == Expression::Kind::kConstant && value->constant->IsNull(0))
    return MakeNull(position, to);
  if (!CanCast(from, to))
    position.Fail(fmt::format("cannot convert {} to {}", TypeName(from), TypeName(to)));
  const bool fails = on_bad_value == OnBadValue::kFail;
  return MakeCall(position, to, {std::move(value)}, CastKernel(from, to, on_bad_value),
                  {fails && CastMayFail(from, to), (fails ? "cast " : "try ") + TypeName(to)});
}

ExpressionPtr MakeCall(SqlPosition position, DataType type, std::vector<ExpressionPtr> arguments,
                       Kernel kernel, const CallTraits& traits) {
  const std::string& stem = arguments[0]->path;
  std::string path = stem.empty() || traits.step.empty()
                         ? ""
                         : fmt::format("{} {}:{}", stem, traits.step.size(), traits.step);
  return MakeExpression({.kind = Expression::Kind::kCall,
                         .type = std::move(type),
                         .position = position,
                         .arguments = std::move(arguments),
                         .kernel = std::move(kernel),
                         .path = std::move(path),
                         .may_fail = traits.may_fail,
                         .row_bytes = traits.row_bytes});
}

ExpressionPtr MakeExpression(Expression expression) {
  bool is_constant = true;
  for (const ExpressionPtr& argument : expression.arguments) {
    AddChild(expression, argument);
    is_constant &= argument->kind == Expression::Kind::kConstant;
  }
  for (const Predicate& condition : expression.conditions) {
    condition.AllLeaves([&](const Predicate& leaf) {
      AddChild(expression, leaf.subject);
      AddChild(expression, leaf.other);
      is_constant = false;
      return true;
    });
  }
  if (expression.steps > kMaxExpressionSteps) {
    expression.position.Fail(
        fmt::format("this takes more than {} steps for each row", kMaxExpressionSteps));
  }
  if (!is_constant) return std::make_shared<Expression>(std::move(expression));
  return ConstantOf(expression.position, expression.type,
                    Evaluator(nullptr).Values(expression, {0}));
}

}  // namespace lakevec
