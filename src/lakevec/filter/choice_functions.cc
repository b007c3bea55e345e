// What chooses among values of any type, such as CASE and coalesce, and the casts.
#include <algorithm>
#include <array>

#include "lakevec/filter/functions.h"

namespace lakevec {
namespace {

// `results` has one for each condition, and then the one for all other rows.
Term MakeCase(const SqlCall& call, std::vector<Predicate> conditions,
              std::span<const Term> results) {
  const std::vector<ExpressionPtr> values = Unify(results);
  return call.Gives(MakeExpression({.kind = Expression::Kind::kCase,
                                    .type = values[0]->type,
                                    .position = call.position,
                                    .arguments = values,
                                    .conditions = std::move(conditions)}));
}

Term BindCase(SqlCall& call) {
  std::vector<Term>& arguments = call.arguments;
  const bool has_subject = call.name == " case of";
  if (has_subject) arguments[0] = Shareable(std::move(arguments[0]));
  std::vector<Predicate> conditions;
  std::vector<Term> results;
  for (size_t i = has_subject ? 1 : 0; i + 1 < arguments.size(); i += 2) {
    conditions.push_back(has_subject ? BindComparison(arguments[0], Predicate::kEqual, arguments[i])
                                     : ToCondition(std::move(arguments[i])));
    results.push_back(std::move(arguments[i + 1]));
  }
  results.push_back(std::move(arguments.back()));
  return MakeCase(call, std::move(conditions), results);
}

Term BindNullIf(SqlCall& call) {
  const Term value = Shareable(std::move(call.arguments[0]));
  return MakeCase(call, {BindComparison(value, Predicate::kEqual, call.arguments[1])},
                  std::array{call.Gives(Literal()), value});
}

Term BindCoalesce(SqlCall& call) {
  const std::vector<ExpressionPtr> values = Unify(call.arguments);
  return call.Gives(MakeExpression({.kind = Expression::Kind::kCoalesce,
                                    .type = values[0]->type,
                                    .position = call.position,
                                    .arguments = values}));
}

// greatest and least, which pass over nulls. Arrow's kernels pass over NaN too, which SQL does not.
template <int kWinningOrder>
Term BindExtreme(SqlCall& call) {
  const std::vector<ExpressionPtr> values = Unify(call.arguments);
  const DataType& type = values[0]->type;
  if (type.is_nested()) call.position.Fail(fmt::format("cannot compare {}", TypeName(type)));
  return call.Gives(MakeCall(call.position, type, values, [type](const Columns& arguments) {
    std::vector<Datum> best(RowCount(arguments));
    for (const Column& argument : arguments) {
      const ColumnView view(*argument);
      for (size_t i = 0; i < best.size(); ++i) {
        const Datum value = view[i];
        if (IsNull(value)) continue;
        if (IsNull(best[i]) || CompareAsSql(value, best[i]) == kWinningOrder) best[i] = value;
      }
    }
    return BuildColumn(type, best);
  }));
}

template <OnBadValue kOnBadValue>
Term BindCast(SqlCall& call) {
  const Term& term = call.arguments[0];
  const DataType& to = call.type.value();
  // A numeral goes straight to a DOUBLE, so that it is rounded once.
  const DataType* beside = to.kind == TypeKind::kDouble ? &to : nullptr;
  const ExpressionPtr value =
      term.is_json && !to.is_text() ? UnquoteJson(term) : Typed(term, beside);
  return call.Gives(MakeCast(call.position, value, to, kOnBadValue));
}

// It stays a literal, so its elements have no type yet.
Term BindList(SqlCall& call) {
  Literal list{Literal::Kind::kList};
  for (const Term& item : call.arguments) {
    list.items.push_back(ToLiteral(item));
    if (list.items.back().kind == Literal::Kind::kList)
      item.position.Fail("lists cannot be nested");
  }
  return call.Gives(std::move(list));
}

Term BindKeyword(SqlCall& call) {
  if (call.name == " null") return call.Gives(Literal());
  return call.Gives(Literal{Literal::Kind::kBoolean, std::string(call.name.substr(1))});
}

constexpr auto kChoiceFunctions = std::to_array<SqlFunction>({
    {" case", 3, SqlFunction::kMany, BindCase},
    {" case of", 4, SqlFunction::kMany, BindCase},
    {"if", 3, 3, BindCase},
    {"nullif", 2, 2, BindNullIf},
    {"coalesce", 1, SqlFunction::kMany, BindCoalesce},
    {"ifnull", 2, 2, BindCoalesce},
    {"greatest", 1, SqlFunction::kMany, BindExtreme<1>},
    {"least", 1, SqlFunction::kMany, BindExtreme<-1>},
    {" cast", 1, 1, BindCast<OnBadValue::kFail>},
    {" try_cast", 1, 1, BindCast<OnBadValue::kNull>},
    {" list", 0, SqlFunction::kMany, BindList},
    {" null", 0, 0, BindKeyword},
    {" true", 0, 0, BindKeyword},
    {" false", 0, 0, BindKeyword},
});

}  // namespace

std::span<const SqlFunction> ChoiceFunctions() { return kChoiceFunctions; }

}  // namespace lakevec
