#include "lakevec/filter/filter.h"

#include <sodium/crypto_generichash.h>

#include <algorithm>

#include "lakevec/base/bytes.h"
#include "lakevec/base/context.h"
#include "lakevec/filter/binder.h"

namespace lakevec {
namespace {

// An estimate of what a bound filter holds for each byte of its SQL and its encoded values.
constexpr size_t kBoundBytesPerByte = 8;

void AppendLiterals(std::span<const Literal> literals, std::string& out) {
  PutBig(out, uint64_t{literals.size()});
  for (const Literal& literal : literals) {
    out += static_cast<char>(literal.kind);
    if (literal.kind == Literal::Kind::kList) {
      AppendLiterals(literal.items, out);
    } else {
      PutBig(out, uint64_t{literal.text.size()});
      out += literal.text;
    }
  }
}

Filter::Identity DigestOf(std::string_view bytes) {
  Filter::Identity digest;
  crypto_generichash(digest.data(), digest.size(), reinterpret_cast<const uint8_t*>(bytes.data()),
                     bytes.size(), nullptr, 0);
  return digest;
}

void FlattenAnd(Predicate predicate, std::vector<Predicate>& conjuncts) {
  if (predicate.op != Predicate::Op::kAll) return conjuncts.push_back(std::move(predicate));
  for (Predicate& child : predicate.children) FlattenAnd(std::move(child), conjuncts);
}

Predicate AllOf(std::vector<Predicate> conjuncts) {
  return conjuncts.size() == 1 ? std::move(conjuncts[0])
                               : Predicate{Predicate::Op::kAll, std::move(conjuncts)};
}

// A literal is read in the column's own type, so that no other rounds it on the way. A date or a
// time must have the column's form, as in a comparison, and fit it exactly.
ExpressionPtr AssignedValue(const Term& term, const Field& field) {
  const DataType& type = field.type;
  const Literal* literal = term.IsNullLiteral() ? nullptr : term.As<Literal>();
  if (literal != nullptr && type.is_float_vector())
    term.position.Fail("a vector cannot be given here; update the column with rows instead");
  if (literal != nullptr && type.is_number() && literal->KindFor(type) == Literal::Kind::kNumber) {
    return MakeCast(term.position,
                    MakeConstant(term.position, TextType(), std::string_view(literal->text)), type);
  }
  if (literal == nullptr || type.kind < TypeKind::kDate || type.is_nested())
    return MakeCast(term.position, Typed(term, &type), type);
  std::deque<std::string> texts;
  const Placement place = term.position.Blame([&] { return Place(*literal, field, texts); });
  if (place.side != 0 ||
      (type.is_timestamp() && std::get<Int128>(place.value) % PowerOfTen(9 - type.size) != 0))
    term.position.Fail(
        fmt::format("'{}' cannot be stored as {} without loss", literal->text, TypeName(type)));
  return MakeConstant(term.position, type, place.value);
}

}  // namespace

Filter::Filter(const Where& where, const Schema& schema) {
  std::string encoded;
  AppendLiterals(where.params, encoded);
  encoded += where.sql;
  memory_.emplace(CurrentOrDefault().memory(), kBoundBytesPerByte * encoded.size(),
                  "holding the filter");

  const SyntaxTree tree = ParseSql(where.sql, schema, "filter");
  Require(tree.params == where.params.size(), "the filter has {} ? marks, but {} params were given",
          tree.params, where.params.size());
  Binder binder(schema, where.params, where.now_millis);
  predicate_ = ToCondition(binder.Bind(*tree.root));
  PutBig(encoded, binder.has_read_clock() ? where.now_millis : 0);
  identity_ = DigestOf(encoded);
  Divide();
}

// Conditions that an index can answer go first, since they leave fewer rows for the others. One
// that may fail stays behind those that were written before it, which may be there to guard it.
void Filter::Divide() {
  std::vector<Predicate> conjuncts;
  FlattenAnd(std::move(predicate_), conjuncts);
  std::vector<Predicate> indexed;
  std::vector<Predicate> computed;
  for (Predicate& conjunct : conjuncts) {
    const bool can_lead = conjunct.AllLeaves([&](const Predicate& leaf) {
      return leaf.IsIndexableLeaf() && (computed.empty() || !leaf.subject->may_fail);
    });
    (can_lead ? indexed : computed).push_back(std::move(conjunct));
  }
  if (!computed.empty()) {
    computed_part_ = AllOf(computed);
    const std::string whole(identity_.begin(), identity_.end());
    if (!indexed.empty()) indexed_part_.reset(new Filter(AllOf(indexed), DigestOf(whole)));
  }
  std::ranges::move(computed, std::back_inserter(indexed));
  predicate_ = AllOf(std::move(indexed));
}

std::shared_ptr<const Filter> Filter::Bind(const std::optional<Where>& where,
                                           const Schema& schema) {
  return where ? std::make_shared<const Filter>(*where, schema) : nullptr;
}

BoundUpdate::BoundUpdate(std::span<const Assignment> assignments, Where where, const Schema& schema)
    : rest(std::move(where)) {
  Require(!assignments.empty(), "set names no column");
  for (const Assignment& assignment : assignments) {
    const size_t column = schema.IndexOf(assignment.column);
    Require(
        std::ranges::none_of(values, [&](const auto& earlier) { return earlier.first == column; }),
        "column '{}' is set twice", assignment.column);
    const auto bind = [&] {
      const auto* sql = std::get_if<std::string>(&assignment.value);
      if (sql == nullptr) return Term{{"value"}, std::get<Literal>(assignment.value)};
      const SyntaxTree tree = ParseSql(*sql, schema, "SQL");
      Require(tree.params <= rest.params.size(), "there are more ? marks than params");
      Term term = Binder(schema, rest.params, rest.now_millis).Bind(*tree.root);
      rest.params.erase(rest.params.begin(),
                        rest.params.begin() + static_cast<ptrdiff_t>(tree.params));
      return term;
    };
    values.emplace_back(column, WithErrorContext(fmt::format("set '{}'", assignment.column), [&] {
                          return AssignedValue(bind(), schema.fields[column]);
                        }));
  }
}

}  // namespace lakevec
