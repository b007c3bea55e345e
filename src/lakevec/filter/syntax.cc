#include "lakevec/filter/syntax.h"

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

// How tightly operators bind, loosest first, as in DuckDB.
enum class Level { kOr, kAnd, kNot, kIs, kComparison, kMembership, kOther, kSum, kProduct, kUnary };

struct BinaryOperator {
  std::string_view symbol;
  Level level;
};

constexpr auto kBinaryOperators = std::to_array<BinaryOperator>({
    {"=", Level::kComparison},  {"==", Level::kComparison}, {"<>", Level::kComparison},
    {"!=", Level::kComparison}, {"<", Level::kComparison},  {"<=", Level::kComparison},
    {">", Level::kComparison},  {">=", Level::kComparison}, {"||", Level::kOther},
    {"->", Level::kOther},      {"->>", Level::kOther},     {"~", Level::kOther},
    {"!~", Level::kOther},      {"&&", Level::kOther},      {"@>", Level::kOther},
    {"+", Level::kSum},         {"-", Level::kSum},         {"*", Level::kProduct},
    {"/", Level::kProduct},     {"//", Level::kProduct},    {"%", Level::kProduct},
});

// The types of a cast, under DuckDB's names and Paimon's, with Paimon's spelling of each.
constexpr auto kCastTypes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"boolean", "BOOLEAN"},
    {"bool", "BOOLEAN"},
    {"tinyint", "TINYINT"},
    {"smallint", "SMALLINT"},
    {"int", "INT"},
    {"integer", "INT"},
    {"bigint", "BIGINT"},
    {"long", "BIGINT"},
    {"float", "FLOAT"},
    {"real", "FLOAT"},
    {"double", "DOUBLE"},
    {"decimal", "DECIMAL(18, 3)"},
    {"numeric", "DECIMAL(18, 3)"},
    {"varchar", "STRING"},
    {"text", "STRING"},
    {"string", "STRING"},
    {"date", "DATE"},
    {"time", "TIME(3)"},
    {"timestamp", "TIMESTAMP(6)"},
    {"timestamptz", "TIMESTAMP_LTZ(6)"},
});

// A precedence-climbing parser.
class SqlParser {
 public:
  SqlParser(std::string_view sql, const Schema& schema, const char* subject)
      : schema_(schema), tokens_(Tokenize(sql, subject)) {}

  SyntaxTree Parse() && {
    tree_.root = Operation(Level::kOr);
    if (next().kind != Token::kEnd) Unexpected("AND, OR or the end");
    return std::move(tree_);
  }

 private:
  using Token = SqlToken::Kind;
  using Node = const Syntax*;

  const SqlToken& next(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  // Whether a token is the symbol or keyword `text`, in any case.
  bool Sees(std::string_view text, size_t ahead = 0) const {
    const SqlToken& token = next(ahead);
    if (token.kind == Token::kSymbol) return token.text == text;
    return token.kind == Token::kWord && token.text.size() == text.size() &&
           Lower(token.text) == Lower(text);
  }
  bool Take(std::string_view text) {
    if (!Sees(text)) return false;
    ++at_;
    return true;
  }
  void Expect(std::string_view text) {
    if (!Take(text)) Unexpected(text);
  }
  [[noreturn]] void Unexpected(std::string_view wanted) const {
    next().position.Fail(
        fmt::format("expected {}, but found {}", wanted,
                    next().kind == Token::kEnd ? "the end" : "'" + next().text + "'"));
  }

  Syntax* Add(Syntax::Kind kind, SqlPosition position, std::string text) {
    return &tree_.nodes.emplace_back(Syntax{kind, position, std::move(text)});
  }
  Syntax* Apply(std::string_view name, SqlPosition position, std::vector<Node> arguments) {
    Syntax* call = Add(Syntax::Kind::kCall, position, std::string(name));
    const int step = name == " and" || name == " or" || name == " not" ? 0 : 1;
    for (const Node argument : arguments)
      call->height = std::max(call->height, argument->height + step);
    if (call->height > kMaxSqlDepth)
      position.Fail(fmt::format("operators and functions nest more than {} deep", kMaxSqlDepth));
    call->arguments = std::move(arguments);
    return call;
  }
  Node NotIf(bool negated, Node condition) {
    return negated ? Apply(" not", condition->position, {condition}) : condition;
  }
  Node TakeName(std::string_view wanted) {
    if (next().kind != Token::kWord && next().kind != Token::kQuotedName) Unexpected(wanted);
    const SqlToken& token = tokens_[at_++];
    return Add(Syntax::Kind::kText, token.position, token.text);
  }

  // Parses an expression inside brackets or their like.
  Node Nested() {
    if (++depth_ > kMaxSqlDepth)
      next().position.Fail(fmt::format("brackets nest more than {} deep", kMaxSqlDepth));
    const Node inner = Operation(Level::kOr);
    --depth_;
    return inner;
  }
  // Parses expressions that are separated by commas, and then `close`.
  std::vector<Node> Items(std::string_view close, std::vector<Node> items = {}) {
    do {
      items.push_back(Nested());
    } while (Take(","));
    Expect(close);
    return items;
  }

  // Parses an expression whose operators all bind at least as tightly as `loosest`.
  Node Operation(Level loosest) {
    Node left = loosest <= Level::kNot && Sees("NOT") ? Negation() : Signed();
    for (bool has_compared = false;;) {
      const auto* binary = std::ranges::find_if(
          kBinaryOperators, [&](const BinaryOperator& known) { return Sees(known.symbol); });
      if (binary != kBinaryOperators.end()) {
        if (binary->level < loosest) return left;
        if (std::exchange(has_compared, binary->level == Level::kComparison) && has_compared)
          Unexpected("AND, OR or the end");
        left = Binary(left, *binary);
      } else if (loosest <= Level::kOr && Sees("OR")) {
        left = Chain(left, "OR", Level::kAnd);
      } else if (loosest <= Level::kAnd && Sees("AND")) {
        left = Chain(left, "AND", Level::kNot);
      } else if (loosest <= Level::kIs && Take("IS")) {
        left = Is(left);
        has_compared = false;
      } else if (loosest <= Level::kMembership &&
                 (Sees("NOT") || Sees("IN") || Sees("LIKE") || Sees("ILIKE") || Sees("BETWEEN"))) {
        const bool negated = Take("NOT");
        left = NotIf(negated, Membership(left));
      } else {
        return left;
      }
    }
  }

  // A pair of NOTs is kept, so that what follows must still be a condition.
  Node Negation() {
    size_t count = 0;
    while (Take("NOT")) ++count;
    return NotIf(true, NotIf(count % 2 == 0, Operation(Level::kIs)));
  }

  // One node has all the operands, so a chain may be of any length.
  Node Chain(Node first, std::string_view keyword, Level tighter) {
    std::vector<Node> operands = {first};
    while (Take(keyword)) operands.push_back(Operation(tighter));
    return Apply(" " + Lower(keyword), first->position, std::move(operands));
  }

  Node Binary(Node left, const BinaryOperator& binary) {
    const SqlPosition position = tokens_[at_++].position;
    if (binary.symbol == "=" && Sees("ANY") && Sees("(", 1)) {
      ++at_;
      return Apply(" any", position, {left, Primary()});
    }
    const auto tighter = static_cast<Level>(static_cast<int>(binary.level) + 1);
    return Apply(binary.symbol, position, {left, Operation(tighter)});
  }

  Node Is(Node left) {
    const bool negated = Take("NOT");
    if (Take("NULL")) return NotIf(negated, Apply(" is null", left->position, {left}));
    if (Sees("TRUE") || Sees("FALSE")) {
      const bool wants_false = Sees("FALSE");
      ++at_;
      return NotIf(negated, Apply(" is true", left->position, {NotIf(wants_false, left)}));
    }
    if (!Take("DISTINCT")) Unexpected("NULL, TRUE, FALSE or DISTINCT FROM");
    Expect("FROM");
    return NotIf(!negated,
                 Apply(" is same", left->position, {left, Operation(Level::kComparison)}));
  }

  Node Membership(Node left) {
    const SqlPosition position = next().position;
    if (Take("IN")) {
      if (Take("(")) return Apply(" in", position, Items(")", {left}));
      if (Sees("?")) return Apply(" in", position, {left, Primary()});
      if (!Sees("[") && next().kind != Token::kWord && next().kind != Token::kQuotedName)
        Unexpected("( or ?");
      return Apply("array_contains", position, {Suffixed(), left});
    }
    if (Take("BETWEEN")) {
      const Node low = Operation(Level::kOther);
      Expect("AND");
      return Apply(" between", position, {left, low, Operation(Level::kOther)});
    }
    if (!Sees("LIKE") && !Sees("ILIKE")) Unexpected("IN, LIKE or BETWEEN");
    const std::string name = " " + Lower(tokens_[at_++].text);
    std::vector<Node> arguments = {left, Operation(Level::kOther)};
    if (Take("ESCAPE")) arguments.push_back(Operation(Level::kOther));
    return Apply(name, position, std::move(arguments));
  }

  // A sign before a number is part of it, so that the least integer can be written.
  Node Signed() {
    const SqlPosition position = next().position;
    bool has_sign = false;
    bool is_negative = false;
    for (; Sees("-") || Sees("+"); ++at_) {
      has_sign = true;
      is_negative ^= Sees("-");
    }
    const Node operand = Suffixed();
    if (!has_sign) return operand;
    if (operand->kind != Syntax::Kind::kNumber || operand->text.starts_with('-'))
      return Apply(is_negative ? " negate" : " plus", position, {operand});
    return Add(Syntax::Kind::kNumber, position, (is_negative ? "-" : "") + operand->text);
  }

  Node Suffixed() {
    for (Node value = Primary();;) {
      const SqlPosition position = next().position;
      if (Take("::")) {
        value = Cast(" cast", position, value);
      } else if (Take(".")) {
        value = Apply(" field", value->position, {value, TakeName("a field's name")});
      } else if (Take("[")) {
        value = Apply(" element", value->position, {value, Nested()});
        Expect("]");
      } else {
        return value;
      }
    }
  }

  Node Primary() {
    const SqlToken& token = next();
    if (Take("(")) {
      const Node inner = Nested();
      Expect(")");
      return inner;
    }
    if (Sees("ARRAY") && Sees("[", 1) && !schema_.Find(token.text)) ++at_;
    if (Take("["))
      return Apply(" list", token.position, Take("]") ? std::vector<Node>() : Items("]"));
    if (Take("?")) {
      Syntax* param = Add(Syntax::Kind::kParam, token.position, "");
      param->param = tree_.params++;
      return param;
    }
    if (token.kind == Token::kWord) return Word();
    if (token.kind == Token::kSymbol || token.kind == Token::kEnd)
      Unexpected("a column or a value");
    ++at_;
    if (token.kind == Token::kNumber) return Add(Syntax::Kind::kNumber, token.position, token.text);
    return Add(token.kind == Token::kText ? Syntax::Kind::kText : Syntax::Kind::kColumn,
               token.position, token.text);
  }

  // Only NULL, TRUE, FALSE and NOT are reserved. Any other keyword may be a column's name.
  Node Word() {
    const SqlPosition position = next().position;
    const std::string& spelling = next().text;
    const std::string word = Lower(spelling);
    if (next(1).kind == Token::kText &&
        (word == "date" || word == "time" || word == "timestamp" || word == "timestamptz")) {
      const DataType type = Type();
      Syntax* text = Add(Syntax::Kind::kText, position, tokens_[at_++].text);
      text->type = type;
      return text;
    }
    ++at_;
    if (word == "null" || word == "true" || word == "false") return Apply(" " + word, position, {});
    const bool is_column = schema_.Find(spelling).has_value();
    if (word == "case" && (!is_column || Sees("WHEN"))) return Case(position);
    if (word == "interval" && (next().kind == Token::kNumber || next().kind == Token::kText ||
                               Sees("?") || Sees("(") || (!is_column && Sees("-")))) {
      return IntervalLiteral(position);
    }
    if (Take("(")) return FunctionCall(word, position);
    if (!is_column && (word == "current_date" || word == "current_timestamp"))
      return Apply(word == "current_date" ? "today" : "now", position, {});
    return Add(Syntax::Kind::kColumn, position, spelling);
  }

  // Parses what follows the opening bracket.
  Node FunctionCall(const std::string& name, SqlPosition position) {
    Node call = nullptr;
    if (name == "cast" || name == "try_cast") {
      const Node value = Nested();
      Expect("AS");
      call = Cast(" " + name, position, value);
    } else if (name == "extract") {
      const Node part = next().kind == Token::kText ? Primary() : TakeName("a part, such as YEAR");
      Expect("FROM");
      call = Apply("date_part", position, {part, Nested()});
    } else {
      return Apply(name, position, Take(")") ? std::vector<Node>() : Items(")"));
    }
    Expect(")");
    return call;
  }

  // The arguments are the subject if there is one, each WHEN and its THEN, and last the ELSE.
  Node Case(SqlPosition position) {
    std::vector<Node> arguments;
    const bool has_subject = !Sees("WHEN");
    if (has_subject) arguments.push_back(Nested());
    Expect("WHEN");
    do {
      arguments.push_back(Nested());
      Expect("THEN");
      arguments.push_back(Nested());
    } while (Take("WHEN"));
    arguments.push_back(Take("ELSE") ? Nested() : Apply(" null", position, {}));
    Expect("END");
    return Apply(has_subject ? " case of" : " case", position, std::move(arguments));
  }

  Node IntervalLiteral(SqlPosition position) {
    const bool is_negative = Take("-");
    if (next().kind == Token::kWord) Unexpected("a number");
    Node amount = Primary();
    if (is_negative) amount = Apply(" negate", position, {amount});
    constexpr std::array kUnits = {"year", "quarter", "month",  "week",        "day",
                                   "hour", "minute",  "second", "millisecond", "microsecond"};
    const bool has_unit = std::ranges::any_of(
        kUnits, [&](const std::string& unit) { return Sees(unit) || Sees(unit + "s"); });
    if (!has_unit) return Apply(" interval", position, {amount});
    return Apply(" interval", position, {amount, TakeName("a unit")});
  }

  Node Cast(std::string_view name, SqlPosition position, Node value) {
    if (Take("INTERVAL")) return Apply(" interval", position, {value});
    if (Take("JSON")) return Apply(" json", position, {value});
    Syntax* cast = Apply(name, position, {value});
    cast->type = Type();
    return cast;
  }

  DataType Type() {
    if (next().kind != Token::kWord) Unexpected("a type");
    const SqlToken& token = tokens_[at_++];
    const std::string name = Lower(token.text);
    const auto* known = std::ranges::find(kCastTypes, name, [](auto entry) { return entry.first; });
    if (known == kCastTypes.end()) {
      std::vector<std::string> names;
      for (const auto& entry : kCastTypes) names.emplace_back(entry.first);
      token.position.Fail(fmt::format("unknown type '{}'; {}", token.text, Suggest(name, names)));
    }
    DataType type = DataType::Parse(known->second);
    if (type.kind == TypeKind::kDouble) Take("PRECISION");
    if (type.kind == TypeKind::kTimestamp && Take("WITH")) {
      Expect("TIME");
      Expect("ZONE");
      type.kind = TypeKind::kZonedTimestamp;
    }
    if ((type.kind != TypeKind::kDecimal && !type.is_text()) || !Take("(")) return type;
    std::string sizes;
    for (; next().kind == Token::kNumber || Sees(","); ++at_) sizes += next().text + " ";
    Expect(")");
    // DuckDB ignores the length of a VARCHAR.
    if (type.is_text()) return type;
    return token.position.Blame([&] { return DataType::Parse("DECIMAL(" + sizes + ")"); });
  }

  const Schema& schema_;
  const std::vector<SqlToken> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
  SyntaxTree tree_;
};

}  // namespace

SyntaxTree ParseSql(std::string_view sql, const Schema& schema, const char* subject) {
  return SqlParser(sql, schema, subject).Parse();
}

}  // namespace lakevec
