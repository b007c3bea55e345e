#include "lakevec/filter/filter.h"

#include <algorithm>
#include <array>
#include <set>

#include "lakevec/base/testing.h"
#include "lakevec/base/text.h"
#include "lakevec/filter/evaluator.h"
#include "lakevec/filter/syntax.h"

namespace lakevec {
namespace {

using Op = Predicate::Op;
using Kind = Literal::Kind;

Literal NumberParam(const std::string& text) { return {Kind::kNumber, text}; }
Literal TextParam(const std::string& text) { return {Kind::kText, text}; }
Literal ListParam(const std::vector<Literal>& items) { return {Kind::kList, "", items}; }

const Schema& TestSchema() {
  static const Schema kSchema = [] {
    Schema schema;
    for (const std::string& column :
         SplitText("a:INT; b:BIGINT; s:STRING; flag:BOOLEAN; day:DATE; raw:BYTES; x:DOUBLE;"
                   "price:DECIMAL(5, 2); rate:DECIMAL(5, 3); tags:ARRAY<STRING>; ids:ARRAY<INT>;"
                   "raws:ARRAY<BYTES>; not:INT; date:DATE; array_contains:INT",
                   ';')) {
      const std::vector<std::string> parts = SplitText(column, ':');
      schema.AddField(parts[0], DataType::Parse(parts[1]));
    }
    return schema;
  }();
  return kSchema;
}

std::string SpellPredicate(const Predicate& predicate) {
  std::vector<std::string> parts;
  if (predicate.op == Op::kAll || predicate.op == Op::kAny) {
    const bool all = predicate.op == Op::kAll;
    if (predicate.children.empty()) return all ? "true" : "false";
    for (const Predicate& child : predicate.children) parts.push_back(SpellPredicate(child));
    return "(" + Join(parts, all ? " and " : " or ") + ")";
  }
  if (predicate.op == Op::kUnknown) return "null";
  const char* maybe_not = predicate.negated ? " not" : "";
  if (predicate.op == Op::kIsTrue)
    return SpellPredicate(predicate.children[0]) + maybe_not + " true";
  // A computed subject is "path" if it can have a value index, and otherwise "value".
  const auto name_of = [](const Expression& subject) {
    return !subject.name.empty() ? subject.name : subject.path.empty() ? "value" : "path";
  };
  const DataType& own = predicate.subject->type;
  const DataType& type = own.is_nested() ? own.children[0].type : own;
  for (const Datum& value : predicate.values) parts.push_back(Printable(FormatDatum(type, value)));
  if (predicate.null_is_unknown) parts.emplace_back("null");
  const std::string values =
      predicate.op == Op::kCompareSubjects ? name_of(*predicate.other) : Join(parts, ",");
  const std::string subject = name_of(*predicate.subject) + maybe_not;
  if (predicate.op == Op::kIsNull) return subject + " null";
  if (predicate.op == Op::kIn || predicate.op == Op::kArrayContains)
    return fmt::format("{} {} [{}]", subject, predicate.op == Op::kIn ? "in" : "has", values);
  constexpr std::array kSigns = {"never", "<", "=", "<=", ">", "<>", ">=", "always"};
  return fmt::format("{} {} {}", subject, kSigns.at(predicate.accepted), values);
}

struct FilterCase {
  std::string sql;
  std::string expected;
  std::vector<Literal> params;
};

void ExpectTrees(const std::vector<FilterCase>& cases) {
  for (const auto& [sql, expected, params] : cases) {
    SCOPED_TRACE(sql);
    const Filter filter({sql, params}, TestSchema());  // It must not point into its argument.
    EXPECT_EQ(SpellPredicate(filter.predicate()), expected);
  }
}

void ExpectRefusals(const std::vector<FilterCase>& cases) {
  for (const FilterCase& test : cases) {
    const auto bind = [&] { Filter::Bind(Where{test.sql, test.params}, TestSchema()); };
    EXPECT_THAT(bind, FailsWith(Errc::kInvalidArgument, test.expected)) << test.sql;
  }
}

TEST(Filter, BindsEachForm) {
  ExpectTrees({
      {"a == +1", "a = 1"},
      {"a != - 1", "a <> -1"},
      {"1 < a", "a > 1"},
      {"a <= b", "a <= b"},
      {"a < 2.5", "a <= 2"},
      {"a <= -2.5", "a < -2"},
      {"a = 2.5", "a never 2"},
      {"a <> 2.5", "a always 2"},
      {"price >= 9.999", "price > 9.99"},
      {"flag", "flag = true"},
      {"flag = False", "flag = false"},
      {"a is NOT null", "a not null"},
      {"a IN (3, 1.5, NULL, 1)", "a in [1,3,null]"},
      {"a NOT IN (2.5)", "a not in []"},
      {"a BETWEEN 1 AND b", "(a >= 1 and a <= b)"},
      {"1 BETWEEN a AND b", "(a <= 1 and b >= 1)"},
      {"s LIKE 'it''s%'", "(s >= it's and s < it't)"},
      {"s NOT LIKE 'a!!' ESCAPE '!'", "s <> a!"},
      {"ARRAY_CONTAINS(tags, 'new')", "tags has [new]"},
      {"NOT array_contains(ids, 1.5)", "ids not has []"},
      {"day > DATE '2026-01-31'", "day > 2026-01-31"},
      {"date = timestamp '2026-01-31 00:00:00'", "date = 2026-01-31"},
      {"\"not\" = `a`", "not = a"},
      {"array_contains = 1", "array_contains = 1"},
  });
}

TEST(Filter, ComputesConstantsSoThatTheColumnStaysTheSubject) {
  ExpectTrees({
      {"a < 2 * 3 + 0.5", "a <= 6"},
      {"x > 1 / 4", "x > 0.25"},
      {"s = lower('A') || 'b'", "s = ab"},
      {"day >= TIMESTAMP '2026-03-31 12:00:00' - INTERVAL 1 MONTH", "day > 2026-02-28"},
      {"TIMESTAMP '2026-01-31 00:00:00' - day < INTERVAL 2 DAY", "day > 2026-01-29"},
      {"a IS NOT DISTINCT FROM 1", "(a = 1 true or (false and a null))"},
      {"a IN (1, b)", "(a in [1] or a = b)"},
      {"1 IN (1, 2)", "(true or false)"},
      {"a = x", "path = x"},
      {"lower(s) = 'a' AND tags[1] = 'b'", "(path = a and path = b)"},
      {"a + 1 = 2", "value = 2"},
      {"array_has_all(tags, ['a', 'b'])", "(tags has [a] and tags has [b])"},
  });
}

TEST(Filter, PutsFirstWhatAnIndexAnswersUnlessThatWouldDropAGuard) {
  const auto parts = [](const std::string& sql) {
    const Filter filter({sql}, TestSchema());
    const Filter* indexed = filter.indexed_part();
    const Predicate* computed = filter.computed_part();
    EXPECT_TRUE(indexed == nullptr ||
                (indexed->identity() == filter.identity()) == (computed == nullptr));
    return fmt::format("{} | {}", indexed != nullptr ? SpellPredicate(indexed->predicate()) : "",
                       computed != nullptr ? SpellPredicate(*computed) : "");
  };
  EXPECT_EQ(parts("a = 1 AND s::INT = 2"), "(a = 1 and path = 2) | ");
  EXPECT_EQ(parts("a < b AND (flag AND b = 2)"), "(flag = true and b = 2) | a < b");
  EXPECT_EQ(parts("s ~ '1' AND s::INT = 2 AND a = 1"), "a = 1 | (value = true and path = 2)");
  EXPECT_EQ(parts("a = 1 OR a < b"), " | (a = 1 or a < b)");
}

TEST(Filter, GivesAnUntypedValueTheTypeOfItsUse) {
  const auto untyped = [](const char* text) { return Literal{Kind::kUntyped, text}; };
  ExpectTrees({
      {"a = ? AND s = ?", "(a = 7 and s = 007)", {untyped("007"), untyped("007")}},
      {"flag = ? AND day = ?",
       "(flag = true and day = 2026-01-31)",
       {untyped("true"), untyped("2026-01-31")}},
      {"x < 2 * ?", "x < 3", {untyped("1.5")}},
  });
  ExpectRefusals({{"a = ?", "position 5: one is not a number", {untyped("one")}}});
}

TEST(Filter, ReadsTheClockOnceAndOnlyThenDependsOnIt) {
  const auto at = [](const char* sql, int64_t millis) {
    return Filter::Bind(Where{sql, {}, millis}, TestSchema());
  };
  EXPECT_EQ(SpellPredicate(at("day = current_date AND day < now()", 86'400'001)->predicate()),
            "(day = 1970-01-02 and day <= 1970-01-02)");
  EXPECT_NE(at("day < now()", 1)->identity(), at("day < now()", 2)->identity());
  EXPECT_EQ(at("a < 1", 1)->identity(), at("a < 1", 2)->identity());
}

TEST(Filter, FollowsPrecedenceAndPushesNotDown) {
  ExpectTrees({
      {"a = 1 OR a = 2 AND b = 3 OR flag", "(a = 1 or (a = 2 and b = 3) or flag = true)"},
      {"(a = 1 OR a = 2) AND b = 3", "((a = 1 or a = 2) and b = 3)"},
      {"NOT a = 1 AND b = 2", "(a <> 1 and b = 2)"},
      {"NOT (a < 1 OR NOT NOT b IS NULL)", "(a >= 1 and b not null)"},
      {"NOT a NOT IN (1)", "a in [1]"},
      {"a NOT BETWEEN 1 AND 2 AND flag", "((a < 1 or a > 2) and flag = true)"},
  });
}

TEST(Filter, FoldsConstantsInThreeValuedLogic) {
  ExpectTrees({
      {"TRUE", "true"},
      {"NOT TRUE", "false"},
      {"NULL OR NOT NULL", "(null or null)"},
      {"a = NULL OR NOT a = NULL", "(null or null)"},
      {"NULL IS NULL AND 1 IS NULL", "false"},
      {"a NOT IN (1, NULL)", "a not in [1,null]"},
      {"s NOT LIKE NULL", "null"},
      {"NOT array_contains(tags, NULL)", "null"},
  });
}

TEST(Filter, TakesParamsInOrderAndNeverAsSql) {
  const Literal two_one = ListParam({NumberParam("2"), NumberParam("1")});
  ExpectTrees({
      {"a = ? AND ? < b", "(a = 1 and b > 2)", {NumberParam("1"), NumberParam("2")}},
      {"s = ?", "s = ' OR TRUE OR s = '", {TextParam("' OR TRUE OR s = '")}},
      {"s = '?' OR s = ?", "(s = ? or s = ?)", {TextParam("?")}},
      {"a IN ?", "a in [1,2]", {two_one}},
      {"a IN ?", "a in [1]", {NumberParam("1")}},
      {"a IN (3, ?, ?)", "a in [0,1,2,3]", {two_one, NumberParam("0")}},
      {"a IN ?", "false", {ListParam({})}},
      {"a NOT IN ?", "true", {ListParam({})}},
      {"a NOT IN ?", "a not in [1,null]", {ListParam({NumberParam("1"), Literal()})}},
      {"? IS NULL OR a = ?", "(true or null)", {Literal(), Literal()}},
      {"s LIKE ? ESCAPE ?", "s = %", {TextParam("!%"), TextParam("!")}},
  });
}

TEST(Filter, TakesAUuidAmongBytesAsItsTextOrItsSixteenBytes) {
  const std::vector<Literal> uuid = {TextParam("ffffffff-ffff-ffff-ffff-ffffffffffff")};
  const std::string both =
      fmt::format("[{},{}]", FormatDatum({TypeKind::kVarBinary}, std::string_view(uuid[0].text)),
                  std::string(32, 'f'));
  ExpectTrees({
      {"raw = ?", "raw in " + both, uuid},
      {"raw <> ?", "raw not in " + both, uuid},
      {"raw IN (?)", "raw in " + both, uuid},
      {"array_contains(raws, ?)", "raws has " + both, uuid},
      {"raw < ?", "raw < " + std::string(32, 'f'), uuid},
  });
}

TEST(Filter, ReportsBadSyntaxWithItsPosition) {
  ExpectRefusals({
      {"", "filter, at position 1: expected a column or a value, but found the end"},
      {"a = 1 AND", "position 10: expected a column or a value, but found the end"},
      {"a = 1 b", "position 7: expected AND, OR or the end, but found 'b'"},
      {"a = 1 'OR' flag", "position 7: expected AND, OR or the end, but found 'OR'"},
      {"s = 'é')", "position 8: expected AND, OR or the end, but found ')'"},
      {"(a = 1", "position 7: expected ), but found the end"},
      {"a", "position 1: expected a comparison or another condition, but column 'a' is INT"},
      {"1", "position 1: expected a comparison or another condition, but the value is INT"},
      {"flag NOT = 1", "position 10: expected IN, LIKE or BETWEEN, but found '='"},
      {"a IS 1", "position 6: expected NULL, TRUE, FALSE or DISTINCT FROM, but found '1'"},
      {"a = -s", "position 6: a sign needs a number, but column 's' is STRING"},
      {"a = b = 1", "position 7: expected AND, OR or the end, but found '='"},
      {"a BETWEEN 1 OR 2", "position 13: expected AND, but found 'OR'"},
      {"lowr(s) = 'a'", "position 1: unknown function 'lowr'; did you mean 'lower'?"},
      {"array_contains(tags 'a')", "position 21: expected ), but found 'a'"},
      {"array_contains(tags, 'a'", "position 25: expected ), but found the end"},
  });
}

TEST(Filter, ReportsWhatDoesNotFitTheSchema) {
  ExpectRefusals({
      {"a = 1 OR Price = 1", "position 10: unknown column 'Price'; did you mean 'price'?"},
      {"1 = 'a'", "position 5: cannot mix INT with STRING"},
      {"a = 'b'", "position 5: column 'a' is INT, which cannot be compared with text"},
      {"a = s", "position 5: cannot compare INT with STRING"},
      {"price = day", "position 9: cannot compare DECIMAL(5, 2) with DATE"},
      {"tags = tags", "position 8: cannot compare ARRAY<STRING> with ARRAY<STRING>"},
      {"a LIKE '1%'", "position 1: LIKE needs text, but column 'a' is INT"},
      {"'a' LIKE s", "position 10: expected a value, but found a column"},
      {"s LIKE s", "position 8: expected a value, but found a column"},
      {"s LIKE 1", "position 8: LIKE needs text, but the value is INT"},
      {"s LIKE 'a' ESCAPE 1", "position 19: the escape must be one ASCII character"},
      {"s LIKE 'a' ESCAPE 'é'", "position 19: the escape must be one ASCII character"},
      {"s LIKE '!!!' ESCAPE '!'", "position 8: the pattern ends with its escape character"},
      {"array_contains(s, 'a')", "position 16: column 's' is STRING, not an array"},
      {"array_contains('a', tags)", "position 16: the value is STRING, not an array"},
      {"array_contains(tags, s)", "position 22: expected a value, but found a column"},
      {"array_contains(ids, 'a')", "position 21: column 'ids[]' is INT, which cannot be compared"},
  });
}

TEST(Filter, ReportsEachMistakeInAnInList) {
  ExpectRefusals({
      {"a IN 1", "position 6: expected ( or ?, but found '1'"},
      {"a IN", "position 5: expected ( or ?, but found the end"},
      {"s IN '?'", "position 6: expected ( or ?, but found '?'"},
      {"a IN ()", "position 7: expected a column or a value, but found ')'"},
      {"a IN (1,)", "position 9: expected a column or a value, but found ')'"},
      {"a IN (1 2)", "position 9: expected ), but found '2'"},
      {"a IN (1, 2", "position 11: expected ), but found the end"},
      {"a IN (1, s)", "position 10: cannot compare INT with STRING"},
      {"a IN (1, nothing)", "position 10: unknown column 'nothing'"},
      {"a IN (1, f(2))", "position 10: unknown function 'f'"},
      {"a IN (1, -)", "position 11: expected a column or a value, but found ')'"},
      {"a IN (1, 2x)", "position 10: 2x is not a number"},
      {"a NOT IN (NULL, 'b')",
       "position 17: column 'a' is INT, which cannot be compared with text"},
      {"day IN ('soon')", "position 9: column 'day' is DATE, but 'soon' is not of the form"},
      {"a IN ?, 2", "position 7: expected AND, OR or the end", {ListParam({})}},
      {"a IN ?",
       "position 6: column 'a' is INT, which cannot be compared with text",
       {ListParam({NumberParam("1"), TextParam("2")})}},
      {"a IN (1, ?)",
       "position 10: column 'a' is INT, which cannot be compared with a list",
       {ListParam({ListParam({})})}},
  });
}

TEST(Filter, ReportsMistakesInParams) {
  ExpectRefusals({
      {"a = ?", "the filter has 1 ? marks, but 0 params were given"},
      {"s = '?'", "the filter has 0 ? marks, but 1 params were given", {TextParam("a")}},
      {"a = ?",
       "position 5: column 'a' is INT, which cannot be compared with a list",
       {ListParam({})}},
      {"? = 1", "position 5: cannot mix STRING with INT", {TextParam("a")}},
      {"a = -?", "position 6: a sign needs a number", {TextParam("1")}},
      {"a = ?", "position 5: 1 OR TRUE is not a number", {NumberParam("1 OR TRUE")}},
  });
}

TEST(Filter, LimitsTheDepthOfBracketsButNotTheLengthOfChains) {
  const auto nested = [](int depth) {
    return std::string(depth, '(') + "a = 1" + std::string(depth, ')');
  };
  const std::string deepest = nested(kMaxSqlDepth);
  ExpectTrees({
      {deepest + " OR " + deepest, "(a = 1 or a = 1)"},
      {Join(std::vector<std::string>(5001, "NOT"), " ") + " a = 1", "a <> 1"},
  });
  ExpectRefusals({
      {nested(kMaxSqlDepth + 1), "position 202: brackets nest more than 200 deep"},
      {std::string(20'000, '('), "position 202: brackets nest more than 200 deep"},
  });
  const Filter chain({Join(std::vector<std::string>(1000, "(flag)"), " OR ")}, TestSchema());
  EXPECT_EQ(chain.predicate().children.size(), 1000U);
}

TEST(Filter, HasAnIdentityThatTellsParamsApart) {
  const Literal a = TextParam("a");
  const std::vector<Where> filters = {
      {"raw IN (?, ?)", {TextParam("ab"), TextParam("")}},
      {"raw IN (?, ?)", {a, TextParam("b")}},
      {"raw IN (?, ?)", {a, {Kind::kBytes, "b"}}},
      {"raw IN (?, ?)", {ListParam({a}), ListParam({})}},
      {"raw IN (?, ?)", {ListParam({TextParam("b")}), ListParam({})}},
      {"raw NOT IN (?, ?)", {a, TextParam("b")}},
  };
  std::set<Filter::Identity> identities;
  for (const Where& where : filters) {
    const Filter filter(where, TestSchema());
    EXPECT_EQ(Filter::Bind(where, TestSchema())->identity(), filter.identity());
    identities.insert(filter.identity());
  }
  EXPECT_EQ(identities.size(), filters.size());
  EXPECT_EQ(Filter::Bind(std::nullopt, TestSchema()), nullptr);
}

// The property tests below use the columns a and b, each null or from -2 to 2.
using TestRow = std::array<Datum, 2>;

std::vector<TestRow> EveryRow() {
  std::vector<Datum> values = {{}};
  for (int64_t value = -2; value <= 2; ++value) values.emplace_back(value);
  std::vector<TestRow> rows;
  for (const Datum& a : values) {
    for (const Datum& b : values) rows.push_back({a, b});
  }
  return rows;
}

Evaluator::Rows PassingRows(const Predicate& predicate, const std::vector<TestRow>& rows) {
  Evaluator evaluator([&](size_t column) {
    std::vector<Datum> values;
    for (const TestRow& row : rows) values.push_back(row.at(column));
    return BuildColumn(TestSchema().fields[column].type, values);
  });
  return evaluator.Passing(predicate, Evaluator::FirstRows(rows.size()));
}

// Makes random SQL together with its meaning, by a plain interpreter that shares no code with the
// filter. A truth value is 0 (false), 1 (unknown) or 2 (true), so AND is the minimum, OR is the
// maximum, and NOT subtracts from 2.
class RandomConditions {
 public:
  struct Condition {
    std::string sql;
    std::vector<int> truth;  // For each of EveryRow().
    int precedence = 2;      // 0 for OR, 1 for AND, and 2 for the rest.
  };

  explicit RandomConditions(uint32_t seed) : random_(seed) {}

  std::pair<Where, std::vector<int>> Next() {
    params_.clear();
    const Condition condition = Tree(3);
    return {{condition.sql, params_}, condition.truth};
  }

 private:
  struct Term {
    std::string sql;
    std::vector<std::optional<double>> values;  // For each of EveryRow().
  };

  bool OneIn(uint32_t n) { return random_() % n == 0; }

  Term RandomColumn() {
    const size_t column = random_() % 2;
    Term term{column == 0 ? "a" : "b"};
    for (const TestRow& row : rows_) {
      std::optional<double>& value = term.values.emplace_back();
      if (!IsNull(row[column])) value = static_cast<double>(std::get<int64_t>(row[column]));
    }
    return term;
  }

  // Null or a multiple of one half, written in place or as a parameter.
  Term RandomConstant() {
    std::optional<double> value;
    if (!OneIn(8)) value = static_cast<double>(random_() % 11) / 2 - 2.5;
    Term term{value ? fmt::format("{}", *value) : "NULL"};
    term.values.assign(rows_.size(), value);
    if (OneIn(3)) {
      params_.push_back(value ? NumberParam(term.sql) : Literal());
      term.sql = "?";
    }
    return term;
  }

  Term RandomTerm() { return OneIn(4) ? RandomColumn() : RandomConstant(); }

  static Condition Compared(const Term& left, std::string_view sign, const Term& right) {
    Condition condition{fmt::format("{} {} {}", left.sql, sign, right.sql)};
    for (size_t i = 0; i < left.values.size(); ++i) {
      const std::optional<double> l = left.values[i];
      const std::optional<double> r = right.values[i];
      const char holds = l < r ? '<' : l > r ? '>' : '=';
      condition.truth.push_back(!l || !r ? 1 : sign.find(holds) != sign.npos ? 2 : 0);
    }
    return condition;
  }

  static std::string Bracketed(const Condition& condition, int precedence) {
    return condition.precedence < precedence ? "(" + condition.sql + ")" : condition.sql;
  }

  static Condition Joined(Condition left, bool by_and, const Condition& right) {
    const int precedence = by_and ? 1 : 0;
    left.sql =
        Bracketed(left, precedence) + (by_and ? " AND " : " OR ") + Bracketed(right, precedence);
    left.precedence = precedence;
    for (size_t i = 0; i < left.truth.size(); ++i) {
      left.truth[i] = by_and ? std::min(left.truth[i], right.truth[i])
                             : std::max(left.truth[i], right.truth[i]);
    }
    return left;
  }

  static std::vector<int> Negated(std::vector<int> truth) {
    for (int& value : truth) value = 2 - value;
    return truth;
  }

  Condition Leaf() {
    constexpr std::array kSigns = {"=", "<>", "<", "<=", ">", ">="};
    const Term column = RandomColumn();
    if (OneIn(2)) {
      const Term other = RandomTerm();
      const char* sign = kSigns.at(random_() % kSigns.size());
      return OneIn(2) ? Compared(column, sign, other) : Compared(other, sign, column);
    }
    const bool negated = OneIn(2);
    const char* maybe_not = negated ? "NOT " : "";
    Condition leaf;
    if (OneIn(3)) {
      leaf.sql = fmt::format("{} IS {}NULL", column.sql, maybe_not);
      for (const std::optional<double>& value : column.values) leaf.truth.push_back(value ? 0 : 2);
    } else if (OneIn(2)) {
      const Term low = RandomTerm();
      const Term high = RandomTerm();
      leaf.sql = fmt::format("{} {}BETWEEN {} AND {}", column.sql, maybe_not, low.sql, high.sql);
      leaf.truth = Joined(Compared(column, ">=", low), true, Compared(column, "<=", high)).truth;
    } else {
      leaf.truth.assign(rows_.size(), 0);
      std::vector<std::string> items(1 + random_() % 4);
      for (std::string& item : items) {
        const Term constant = RandomConstant();
        item = constant.sql;
        leaf.truth = Joined(leaf, false, Compared(column, "=", constant)).truth;
      }
      leaf.sql = fmt::format("{} {}IN ({})", column.sql, maybe_not, Join(items));
    }
    if (negated) leaf.truth = Negated(leaf.truth);
    return leaf;
  }

  Condition Tree(int depth) {
    if (depth == 0 || OneIn(4)) return Leaf();
    const Condition first = Tree(depth - 1);
    if (OneIn(3)) return {"NOT " + Bracketed(first, 2), Negated(first.truth)};
    const Condition second = Tree(depth - 1);
    return Joined(first, OneIn(2), second);
  }

  const std::vector<TestRow> rows_ = EveryRow();
  std::mt19937 random_;
  std::vector<Literal> params_;
};

TEST(Filter, AgreesWithAThreeValuedInterpreter) {
  const std::vector<TestRow> rows = EveryRow();
  RandomConditions conditions(3);
  std::array<int, 3> seen = {};
  for (int round = 0; round < 1000; ++round) {
    const auto [where, truth] = conditions.Next();
    const Filter filter(where, TestSchema());
    const Evaluator::Rows passing = PassingRows(filter.predicate(), rows);
    const Filter is_unknown({"(" + where.sql + ") IS NULL", where.params}, TestSchema());
    const Evaluator::Rows unknown = PassingRows(is_unknown.predicate(), rows);
    for (uint32_t i = 0; i < rows.size(); ++i) {
      ASSERT_EQ(2 * std::ranges::count(passing, i) + std::ranges::count(unknown, i), truth[i])
          << where.sql << " became " << SpellPredicate(filter.predicate()) << "; row " << i;
      ++seen.at(truth[i]);
    }
  }
  EXPECT_THAT(seen, testing::Each(testing::Gt(3000)));
}

TEST(Filter, NeverPrunesAFileWithARowThatPasses) {
  const std::vector<TestRow> rows = EveryRow();
  RandomConditions conditions(4);
  std::mt19937 random(5);
  int pruned = 0;
  for (int round = 0; round < 500; ++round) {
    const auto [where, truth] = conditions.Next();
    const Filter filter(where, TestSchema());
    for (int file = 0; file < 10; ++file) {
      std::array<Bounds, 2> stats;
      stats.fill({.may_be_null = false, .may_be_set = false});
      bool some_row_passes = false;
      for (size_t count = 1 + random() % 3; count > 0; --count) {
        const size_t row = random() % rows.size();
        some_row_passes |= truth[row] == 2;
        for (size_t column = 0; column < stats.size(); ++column) {
          const Datum& value = rows[row][column];
          Bounds& bounds = stats[column];
          bounds.may_be_null |= IsNull(value);
          if (IsNull(value)) continue;
          bounds.min = bounds.may_be_set ? std::min(bounds.min, value) : value;
          bounds.max = std::max(bounds.max, value);
          bounds.may_be_set = true;
        }
      }
      if (file == 0) stats[0].min = {};  // A writer may leave a bound out.
      if (file == 1) stats[1].max = {};
      if (MayMatch(filter.predicate(), [&](size_t column) { return stats.at(column); })) continue;
      ASSERT_FALSE(some_row_passes)
          << where.sql << " became " << SpellPredicate(filter.predicate());
      ++pruned;
    }
  }
  EXPECT_GT(pruned, 1000);
}

}  // namespace
}  // namespace lakevec
