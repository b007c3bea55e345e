// AND, OR and NOT, comparisons, IN, BETWEEN and IS.
#include <algorithm>
#include <array>

#include "lakevec/filter/functions.h"

namespace lakevec {
namespace {

using Op = Predicate::Op;
constexpr int kLess = Predicate::kLess;
constexpr int kEqual = Predicate::kEqual;
constexpr int kGreater = Predicate::kGreater;

// Swaps the bits kLess and kGreater.
int Mirrored(int accepted) {
  return (accepted & kEqual) | (accepted & kLess) * kGreater | (accepted & kGreater) / kGreater;
}

Field FieldOf(const Expression& subject) { return {0, subject.name, subject.type}; }

Placement PlaceFor(Predicate& leaf, const Field& field, const Literal& literal,
                   SqlPosition position) {
  if (!leaf.texts) leaf.texts = std::make_shared<std::deque<std::string>>();
  return position.Blame([&] { return Place(literal, field, *leaf.texts); });
}

// Completes a kCompare leaf.
Predicate CompareWithPlace(Predicate leaf, const Placement& place) {
  if (!IsNull(place.twin) && (leaf.accepted == kEqual || leaf.accepted == (kLess | kGreater))) {
    leaf.op = Op::kIn;
    leaf.negated = leaf.accepted != kEqual;
    leaf.values = {std::min(place.value, place.twin), std::max(place.value, place.twin)};
    return Folded(std::move(leaf));
  }
  // No value of the subject equals the constant, so rows are compared with its neighbour
  // `place.value`. A row equal to that neighbour is really less or greater than the constant.
  if (place.side != 0) {
    const bool passes = (leaf.accepted & (place.side > 0 ? kLess : kGreater)) != 0;
    leaf.accepted = (leaf.accepted & ~kEqual) | (passes ? kEqual : 0);
  }
  leaf.values = {place.value};
  return Folded(std::move(leaf));
}

// Bare text must have a zone if and only if the subject has. A literal with a type before it may
// differ, and is then converted in UTC like any other value of that type.
bool CanPlaceLiteral(const Term& term, const DataType& subject) {
  const Literal* literal = term.As<Literal>();
  if (literal == nullptr || !term.written_type || subject.kind < TypeKind::kDate)
    return literal != nullptr;
  const bool has_zone = term.written_type->kind == TypeKind::kZonedTimestamp;
  return has_zone == (subject.kind == TypeKind::kZonedTimestamp) ||
         !ParseIso(literal->text, has_zone);
}

// Where it can, this moves a constant to the subject's type and not the reverse, so that statistics
// and indexes of the subject still apply.
Predicate CompareValues(ExpressionPtr subject, int accepted, const Term& right) {
  Predicate leaf{.op = Op::kCompare, .subject = std::move(subject), .accepted = accepted};
  const auto place_exactly = [&] {
    const Placement place =
        PlaceFor(leaf, FieldOf(*leaf.subject), ToLiteral(right), right.position);
    return CompareWithPlace(std::move(leaf), place);
  };
  if (CanPlaceLiteral(right, leaf.subject->type)) return place_exactly();

  ExpressionPtr other = Typed(right);
  const bool is_constant = other->kind == Expression::Kind::kConstant;
  if (is_constant && IsNull(ValueOf(*other))) return Predicate::Constant(Truth::kUnknown);
  if (const DataType own = leaf.subject->type; !HaveLikeDatums(own, other->type)) {
    const std::optional<DataType> common = CommonType(own, other->type);
    if (!common || common->is_nested()) {
      right.position.Fail(
          fmt::format("cannot compare {} with {}", TypeName(own), TypeName(other->type)));
    }
    if (is_constant && common->kind == TypeKind::kDecimal) return place_exactly();
    if (is_constant && own.kind == TypeKind::kDate) {
      const Int128 nanos = std::get<Int128>(ValueOf(*other));
      return CompareWithPlace(std::move(leaf), {static_cast<int64_t>(FloorDiv(nanos, kNanosPerDay)),
                                                nanos % kNanosPerDay != 0 ? 1 : 0});
    }
    for (ExpressionPtr* side : {&leaf.subject, &other}) {
      if (!HaveLikeDatums((*side)->type, *common))
        *side = MakeCast((*side)->position, *side, *common);
    }
  }
  leaf.other = other;  // For a constant, it owns the text in `values`.
  if (is_constant) return CompareWithPlace(std::move(leaf), {ValueOf(*other)});
  leaf.op = Op::kCompareSubjects;
  return leaf;
}

// A JSON value is compared as the boolean or the number that it holds. Beside an exact number it is
// a DECIMAL, so that 64-bit ids keep all their digits.
Term JsonAs(const Term& json, const Term& other) {
  const DataType exact = DecimalType(kMaxDecimalDigits, 18);
  const DataType type = Typed(other, &exact)->type;
  if (type.kind > TypeKind::kDecimal) {
    json.position.Fail("this is JSON; to compare its text, use ->> or json_extract_string");
  }
  const DataType as = type.is_real()     ? DataType{TypeKind::kDouble}
                      : type.is_number() ? exact
                                         : type;
  return {json.position, MakeCast(json.position, UnquoteJson(json), as)};
}

// The side that ranks higher becomes the subject.
int RankAsSubject(const Term& term) {
  return term.As<Literal>() != nullptr ? 0 : term.IsConstant() ? 1 : 2;
}

template <int kAccepted>
Term BindOperator(SqlCall& call) {
  return call.Gives(BindComparison(call.arguments[0], kAccepted, call.arguments[1]));
}

template <Op kOp>
Term BindChain(SqlCall& call) {
  Predicate chain{kOp};
  for (Term& operand : call.arguments) chain.children.push_back(ToCondition(std::move(operand)));
  return call.Gives(std::move(chain));
}

Term BindNot(SqlCall& call) {
  Predicate condition = ToCondition(std::move(call.arguments[0]));
  condition.Negate();
  return call.Gives(std::move(condition));
}

Predicate NullTest(const Term& term) {
  if (term.As<Literal>() != nullptr)
    return Predicate::Constant(term.IsNullLiteral() ? Truth::kTrue : Truth::kFalse);
  return Folded({.op = Op::kIsNull, .subject = Typed(term)});
}

Term BindIsNull(SqlCall& call) { return call.Gives(NullTest(call.arguments[0])); }

Term BindIsTrue(SqlCall& call) {
  return call.Gives(Predicate{Op::kIsTrue, {ToCondition(std::move(call.arguments[0]))}});
}

// IS NOT DISTINCT FROM.
Term BindIsSame(SqlCall& call) {
  const Term left = Shareable(std::move(call.arguments[0]));
  const Term right = Shareable(std::move(call.arguments[1]));
  return call.Gives(Predicate{Op::kAny,
                              {{Op::kIsTrue, {BindComparison(left, kEqual, right)}},
                               {Op::kAll, {NullTest(right), NullTest(left)}}}});
}

Term BindBetween(SqlCall& call) {
  const Term subject = Shareable(std::move(call.arguments[0]));
  return call.Gives(Predicate{Op::kAll,
                              {BindComparison(subject, kGreater | kEqual, call.arguments[1]),
                               BindComparison(subject, kLess | kEqual, call.arguments[2])}});
}

// The literals make one leaf, and anything else is compared apart. Nothing is IN an empty list, not
// even a null.
Term BindIn(SqlCall& call) {
  Term left = Shareable(std::move(call.arguments[0]));
  if (left.is_json) {
    const Term& first = call.arguments[1];
    const Literal* list = first.As<Literal>();
    const bool is_list = list != nullptr && list->kind == Literal::Kind::kList;
    left = JsonAs(left, is_list
                            ? Term{first.position, list->items.empty() ? Literal() : list->items[0]}
                            : first);
  }
  const bool has_subject = left.As<ExpressionPtr>() != nullptr;
  Predicate any{Op::kAny};
  Predicate listed{.op = Op::kIn};
  for (const Term& item : std::span(call.arguments).subspan(1)) {
    const Literal* given = item.As<Literal>();
    if (given == nullptr || (has_subject && !CanPlaceLiteral(item, Typed(left)->type))) {
      any.children.push_back(BindComparison(left, kEqual, item));
      continue;
    }
    const Field field = has_subject ? FieldOf(*Typed(left)) : Field();
    for (const Literal& literal :
         given->kind == Literal::Kind::kList ? std::span(given->items) : std::span(given, 1)) {
      if (!has_subject) {
        any.children.push_back(
            BindComparison(left, kEqual, {item.position, literal, item.written_type}));
        continue;
      }
      if (!listed.subject) listed.subject = Typed(left);
      listed.null_is_unknown |= literal.kind == Literal::Kind::kNull;
      AddListedValue(listed, field, literal, item.position);
    }
  }
  if (listed.subject) {
    std::ranges::sort(listed.values, PrecedesInSql);
    any.children.insert(any.children.begin(), Folded(std::move(listed)));
  }
  return call.Gives(any.children.size() == 1 ? std::move(any.children[0]) : std::move(any));
}

// value = ANY(list), which is like IN.
Term BindAny(SqlCall& call) {
  if (call.arguments[1].As<Literal>() != nullptr) return BindIn(call);
  std::swap(call.arguments[0], call.arguments[1]);
  Predicate contains = ToCondition(BindArrayContains(call));
  contains.null_is_unknown = true;
  return call.Gives(std::move(contains));
}

constexpr auto kConditionFunctions = std::to_array<SqlFunction>({
    {" and", 2, SqlFunction::kMany, BindChain<Op::kAll>},
    {" or", 2, SqlFunction::kMany, BindChain<Op::kAny>},
    {" not", 1, 1, BindNot},
    {"=", 2, 2, BindOperator<kEqual>},
    {"==", 2, 2, BindOperator<kEqual>},
    {"<>", 2, 2, BindOperator<kLess | kGreater>},
    {"!=", 2, 2, BindOperator<kLess | kGreater>},
    {"<", 2, 2, BindOperator<kLess>},
    {"<=", 2, 2, BindOperator<kLess | kEqual>},
    {">", 2, 2, BindOperator<kGreater>},
    {">=", 2, 2, BindOperator<kGreater | kEqual>},
    {" is null", 1, 1, BindIsNull},
    {" is true", 1, 1, BindIsTrue},
    {" is same", 2, 2, BindIsSame},
    {" between", 3, 3, BindBetween},
    {" in", 2, SqlFunction::kMany, BindIn},
    {" any", 2, 2, BindAny},
});

}  // namespace

std::span<const SqlFunction> ConditionFunctions() { return kConditionFunctions; }

Predicate BindComparison(const Term& left, int accepted, const Term& right) {
  if (left.IsNullLiteral() || right.IsNullLiteral()) return Predicate::Constant(Truth::kUnknown);
  if (const auto* elapsed = left.As<Elapsed>()) return CompareElapsed(*elapsed, accepted, right);
  if (const auto* elapsed = right.As<Elapsed>())
    return CompareElapsed(*elapsed, Mirrored(accepted), left);
  if (left.is_json) return BindComparison(JsonAs(left, right), accepted, right);
  if (right.is_json) return BindComparison(left, accepted, JsonAs(right, left));
  if (RankAsSubject(left) < RankAsSubject(right))
    return BindComparison(right, Mirrored(accepted), left);
  if (left.As<Literal>() == nullptr) return CompareValues(Typed(left), accepted, right);
  const std::vector<ExpressionPtr> both = Unify(std::array{left, right});
  return CompareValues(both[0], accepted, {right.position, both[1]});
}

void AddListedValue(Predicate& leaf, const Field& field, const Literal& literal,
                    SqlPosition position) {
  if (literal.kind == Literal::Kind::kNull) return;
  const Placement place = PlaceFor(leaf, field, literal, position);
  if (place.side == 0) leaf.values.push_back(place.value);
  if (!IsNull(place.twin)) leaf.values.push_back(place.twin);
}

Predicate Folded(Predicate leaf) {
  if (leaf.subject->kind != Expression::Kind::kConstant) return leaf;
  return Predicate::Constant(leaf.Test(ValueOf(*leaf.subject)));
}

}  // namespace lakevec
