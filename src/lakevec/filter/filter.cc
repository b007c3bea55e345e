#include "lakevec/filter/filter.h"

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"
#include "lakevec/filter/tokens.h"

namespace lakevec {
namespace {

using Op = Predicate::Op;
using Kind = Literal::Kind;

constexpr int kLess = Predicate::kLess;
constexpr int kEqual = Predicate::kEqual;
constexpr int kGreater = Predicate::kGreater;
constexpr int kAnyOutcome = kLess | kEqual | kGreater;

Predicate Constant(bool value) { return {value ? Op::kAll : Op::kAny}; }

bool IsParamMark(const SqlToken& token) {
  return token.kind == SqlToken::Kind::kSymbol && token.text == "?";
}

// The operator that an AND becomes: by De Morgan's law, an OR if it is `negated`.
Op Conjunction(bool negated) { return negated ? Op::kAny : Op::kAll; }

// One side of a comparison: a column if `column` is set, and otherwise `literal`. `offset` is its
// byte offset in the SQL, for messages.
struct Operand {
  size_t offset;
  std::optional<size_t> column;
  Literal literal;
};

// A recursive-descent parser that binds columns and literals as it goes. Each rule's `negated` says
// whether it stands under an odd number of NOTs; the rule then returns the negated predicate, so
// the tree has no NOT nodes.
class FilterParser {
 public:
  FilterParser(const Where& where, const Schema& schema, std::deque<std::string>& texts)
      : where_(where), schema_(schema), texts_(texts), tokens_(Tokenize(where.sql)) {}

  Predicate Parse() {
    const size_t marks = std::ranges::count_if(tokens_, IsParamMark);
    if (marks != where_.params.size()) {
      Fail(Errc::kInvalidArgument, "the filter has {} ? marks, but {} params were given", marks,
           where_.params.size());
    }
    Predicate predicate = Disjunction(false);
    if (next().kind != SqlToken::Kind::kEnd) Unexpected("AND, OR or the end");
    return predicate;
  }

 private:
  const SqlToken& next() const { return tokens_[at_]; }

  // Consumes the next token and returns true if it is the symbol or keyword `text`, in any case.
  bool Take(std::string_view text) {
    const bool bare =
        next().kind == SqlToken::Kind::kWord || next().kind == SqlToken::Kind::kSymbol;
    if (!bare || Lower(next().text) != Lower(text)) return false;
    ++at_;
    return true;
  }
  void Expect(std::string_view text) {
    if (!Take(text)) Unexpected(text);
  }
  [[noreturn]] void Unexpected(std::string_view wanted) const {
    FailInFilter(
        where_.sql, next().offset,
        fmt::format("expected {}, but found {}", wanted,
                    next().kind == SqlToken::Kind::kEnd ? "the end" : "'" + next().text + "'"));
  }
  template <typename Body>
  auto WithPosition(size_t offset, Body body) const try {
    return body();
  } catch (const Error& error) {
    FailInFilter(where_.sql, offset, error.what());
  }

  // Parses one or more of `rule`, separated by `keyword`, and joins them with `op`.
  Predicate Chain(std::string_view keyword, Op op, Predicate (FilterParser::*rule)(bool),
                  bool negated) {
    Predicate chain{op};
    do {
      chain.children.push_back((this->*rule)(negated));
    } while (Take(keyword));
    return chain.children.size() == 1 ? std::move(chain.children[0]) : chain;
  }
  Predicate Disjunction(bool negated) {
    return Chain("OR", Conjunction(!negated), &FilterParser::Factors, negated);
  }
  Predicate Factors(bool negated) {
    return Chain("AND", Conjunction(negated), &FilterParser::Factor, negated);
  }

  Predicate Factor(bool negated) {
    while (Take("NOT")) negated = !negated;
    if (!Take("(")) return Condition(negated);
    if (++depth_ > Filter::kMaxDepth) {
      FailInFilter(where_.sql, next().offset,
                   fmt::format("brackets nest more than {} deep", Filter::kMaxDepth));
    }
    Predicate inner = Disjunction(negated);
    Expect(")");
    --depth_;
    return inner;
  }

  Predicate Condition(bool negated) {
    if (next().kind == SqlToken::Kind::kWord && tokens_[at_ + 1].text == "(" &&
        Take("array_contains")) {
      return ArrayContains(negated);
    }
    const Operand left = ReadOperand();
    if (const std::optional<int> accepted = TakeComparison()) {
      return Comparison(left, *accepted, ReadOperand(), negated);
    }
    if (Take("IS")) {
      negated ^= Take("NOT");
      Expect("NULL");
      if (!left.column) return Constant((left.literal.kind == Kind::kNull) != negated);
      return {.op = Op::kIsNull, .column = *left.column, .negated = negated};
    }
    const bool inverted = Take("NOT");
    negated ^= inverted;
    if (Take("IN")) return In(left, negated);
    if (Take("LIKE")) return Like(left, negated);
    if (Take("BETWEEN")) {
      const Operand low = ReadOperand();
      Expect("AND");
      return {Conjunction(negated),
              {Comparison(left, kGreater | kEqual, low, negated),
               Comparison(left, kLess | kEqual, ReadOperand(), negated)}};
    }
    // No operator follows, so `left` must be a condition by itself: NULL, TRUE, FALSE or a BOOLEAN
    // column.
    if (!inverted && !left.column && left.literal.kind <= Kind::kBoolean) {
      return Constant(left.literal.kind == Kind::kBoolean &&
                      (left.literal.text == "true") != negated);
    }
    if (inverted || !left.column || schema_.fields[*left.column].type.kind != TypeKind::kBoolean) {
      Unexpected(inverted ? "IN, LIKE or BETWEEN" : "a comparison, IN, LIKE, BETWEEN or IS");
    }
    return Comparison(left, kEqual, {left.offset, {}, {Kind::kBoolean, "true"}}, negated);
  }

  std::optional<int> TakeComparison() {
    constexpr std::array<std::pair<std::string_view, int>, 8> kSymbols = {
        {{"=", kEqual},
         {"==", kEqual},
         {"<>", kLess | kGreater},
         {"!=", kLess | kGreater},
         {"<", kLess},
         {"<=", kLess | kEqual},
         {">", kGreater},
         {">=", kGreater | kEqual}}};
    for (const auto& [symbol, accepted] : kSymbols) {
      if (Take(symbol)) return accepted;
    }
    return std::nullopt;
  }

  Operand ReadOperand() {
    const size_t offset = next().offset;
    const auto literal = [&](Kind kind, std::string text) {
      return Operand{offset, {}, {kind, std::move(text)}};
    };
    if (Take("?")) return {offset, {}, where_.params[params_used_++]};
    if (Take("NULL")) return literal(Kind::kNull, "");
    if (Take("TRUE") || Take("FALSE")) return literal(Kind::kBoolean, Lower(tokens_[at_ - 1].text));
    // DATE, TIME or TIMESTAMP before text is skipped: the column's type decides what the text
    // means.
    if (next().kind == SqlToken::Kind::kWord && tokens_[at_ + 1].kind == SqlToken::Kind::kText) {
      static_cast<void>(Take("DATE") || Take("TIME") || Take("TIMESTAMP"));
    }
    const bool minus = Take("-");
    if ((minus || Take("+")) && next().kind != SqlToken::Kind::kNumber) Unexpected("a number");
    const SqlToken& token = next();
    if (token.kind == SqlToken::Kind::kSymbol || token.kind == SqlToken::Kind::kEnd) {
      Unexpected("a column or a value");
    }
    ++at_;
    if (token.kind == SqlToken::Kind::kNumber) {
      return literal(Kind::kNumber, (minus ? "-" : "") + token.text);
    }
    if (token.kind == SqlToken::Kind::kText) return literal(Kind::kText, token.text);
    if (token.kind == SqlToken::Kind::kWord && next().kind == SqlToken::Kind::kSymbol &&
        next().text == "(") {
      FailInFilter(where_.sql, offset,
                   fmt::format("unknown function '{}'; there is only array_contains", token.text));
    }
    return {offset, WithPosition(offset, [&] { return schema_.IndexOf(token.text); })};
  }

  size_t ColumnOf(const Operand& operand) const {
    if (!operand.column) {
      FailInFilter(where_.sql, operand.offset, "expected a column, but found a value");
    }
    return *operand.column;
  }
  Operand ReadValue() {
    Operand operand = ReadOperand();
    if (operand.column) {
      FailInFilter(where_.sql, operand.offset, "expected a value, but found a column");
    }
    return operand;
  }
  Placement PlaceIn(const Field& field, const Literal& literal, size_t offset) {
    return WithPosition(offset, [&] { return Place(literal, field, texts_); });
  }

  Predicate Comparison(const Operand& left, int accepted, const Operand& right, bool negated) {
    if (!left.column && right.column) {
      // Puts the column on the left, which swaps the bits kLess and kGreater.
      const int mirrored =
          (accepted & kEqual) | (accepted & kLess) * kGreater | (accepted & kGreater) / kGreater;
      return Comparison(right, mirrored, left, negated);
    }
    if (negated) accepted ^= kAnyOutcome;
    const size_t column = ColumnOf(left);
    const Field& field = schema_.fields[column];
    if (right.column) {
      const DataType& a = field.type;
      const DataType& b = schema_.fields[*right.column].type;
      const bool alike = (a.is_integer() && b.is_integer()) || (a.is_real() && b.is_real()) ||
                         (a.is_text() && b.is_text()) ||
                         (a.kind == b.kind && a.scale == b.scale && !a.is_nested());
      if (!alike) {
        FailInFilter(where_.sql, right.offset,
                     fmt::format("cannot compare {} with {}", a.ToString(), b.ToString()));
      }
      return {.op = Op::kCompareColumns,
              .column = column,
              .other_column = *right.column,
              .accepted = accepted};
    }
    if (right.literal.kind == Kind::kNull) return Constant(false);
    const Placement place = PlaceIn(field, right.literal, right.offset);
    if (!IsNull(place.twin) && (accepted == kEqual || accepted == (kLess | kGreater))) {
      const auto [low, high] = std::minmax(place.value, place.twin);
      return {
          .op = Op::kIn, .column = column, .negated = accepted != kEqual, .values = {low, high}};
    }
    // No value of the column equals the literal, so rows are compared with its neighbour
    // `place.value`. A row equal to that neighbour is really less or greater than the literal.
    if (place.side != 0) {
      const bool passes = (accepted & (place.side > 0 ? kLess : kGreater)) != 0;
      accepted = (accepted & ~kEqual) | (passes ? kEqual : 0);
    }
    return {.op = Op::kCompare, .column = column, .accepted = accepted, .values = {place.value}};
  }

  Predicate In(const Operand& left, bool negated) {
    Predicate in{.op = Op::kIn, .column = ColumnOf(left), .negated = negated};
    bool any = false;
    bool any_null = false;
    const bool brackets = Take("(");
    if (!brackets && !IsParamMark(next())) Unexpected("( or ?");
    do {
      const Operand operand = ReadValue();
      const Literal& given = operand.literal;
      for (const Literal& item :
           given.kind == Kind::kList ? std::span(given.items) : std::span(&given, 1)) {
        any = true;
        any_null |= item.kind == Kind::kNull;
        if (item.kind == Kind::kNull) continue;
        const Placement place = PlaceIn(schema_.fields[in.column], item, operand.offset);
        if (place.side == 0) in.values.push_back(place.value);
        if (!IsNull(place.twin)) in.values.push_back(place.twin);
      }
    } while (brackets && Take(","));
    if (brackets) Expect(")");
    // IN an empty list is false and NOT IN it is true, even for null. NOT IN a list that holds a
    // null is never true.
    if (!any || (any_null && negated)) return Constant(!any && negated);
    std::ranges::sort(in.values, [](const Datum& a, const Datum& b) { return Compare(a, b) < 0; });
    return in;
  }

  Predicate Like(const Operand& left, bool negated) {
    Predicate like{.op = Op::kLike, .column = ColumnOf(left), .negated = negated};
    const Field& field = schema_.fields[like.column];
    if (!field.type.is_text()) {
      FailInFilter(
          where_.sql, left.offset,
          fmt::format("LIKE needs text, but column '{}' is {}", field.name, field.type.ToString()));
    }
    const Operand pattern = ReadValue();
    if (Take("ESCAPE")) {
      const Operand escape = ReadValue();
      if (escape.literal.kind != Kind::kText || escape.literal.text.size() != 1) {
        FailInFilter(where_.sql, escape.offset, "the escape must be one ASCII character");
      }
      like.escape = escape.literal.text[0];
    }
    if (pattern.literal.kind == Kind::kNull) return Constant(false);
    like.values = {PlaceIn(field, pattern.literal, pattern.offset).value};
    const std::string& text = pattern.literal.text;
    if (like.escape && (text.size() - 1 - text.find_last_not_of(*like.escape)) % 2 == 1) {
      FailInFilter(where_.sql, pattern.offset, "the pattern ends with its escape character");
    }
    return like;
  }

  Predicate ArrayContains(bool negated) {
    Expect("(");
    const Operand array = ReadOperand();
    Predicate contains{.op = Op::kArrayContains, .column = ColumnOf(array), .negated = negated};
    const Field& field = schema_.fields[contains.column];
    if (field.type.kind != TypeKind::kArray) {
      FailInFilter(
          where_.sql, array.offset,
          fmt::format("column '{}' is {}, not an array", field.name, field.type.ToString()));
    }
    Expect(",");
    const Operand wanted = ReadValue();
    Expect(")");
    if (wanted.literal.kind == Kind::kNull) return Constant(false);
    const Placement place =
        PlaceIn({0, field.name + "[]", field.type.children[0].type}, wanted.literal, wanted.offset);
    if (place.side == 0) contains.values = {place.value};
    if (!IsNull(place.twin)) {
      contains.values = {std::min(place.value, place.twin), std::max(place.value, place.twin)};
    }
    return contains;
  }

  const Where& where_;
  const Schema& schema_;
  std::deque<std::string>& texts_;
  const std::vector<SqlToken> tokens_;
  size_t at_ = 0;
  size_t params_used_ = 0;
  int depth_ = 0;
};

void AppendIdentity(const std::vector<Literal>& literals, std::string& out) {
  for (const Literal& literal : literals) {
    out +=
        fmt::format("{}:{}:{}(", static_cast<int>(literal.kind), literal.text.size(), literal.text);
    AppendIdentity(literal.items, out);
    out += ')';
  }
}

}  // namespace

Filter::Filter(const Where& where, const Schema& schema)
    : predicate_(FilterParser(where, schema, texts_).Parse()),
      identity_(fmt::format("{}:{}", where.sql.size(), where.sql)) {
  AppendIdentity(where.params, identity_);
}

std::shared_ptr<const Filter> Filter::Bind(const std::optional<Where>& where,
                                           const Schema& schema) {
  return where ? std::make_shared<const Filter>(*where, schema) : nullptr;
}

}  // namespace lakevec
