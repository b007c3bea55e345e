#include "lakevec/filter/predicate.h"

#include <cmath>
#include <limits>

#include "lakevec/base/testing.h"
#include "lakevec/base/text.h"
#include "lakevec/filter/evaluator.h"
#include "lakevec/filter/filter.h"

namespace lakevec {
namespace {

using Op = Predicate::Op;

// Gives a leaf the first column as its subject.
Predicate OnColumn(Predicate leaf) {
  leaf.subject = std::make_shared<Expression>(Expression{Expression::Kind::kColumn});
  return leaf;
}

Predicate Comparing(int accepted, const Datum& value) {
  return OnColumn({.op = Op::kCompare, .accepted = accepted, .values = {value}});
}

bool Passes(const Predicate& leaf, const Datum& value, const Datum& other = {}) {
  return leaf.Test(value, other) == Truth::kTrue;
}

// A bare column and a computed value take different routes, so this tries both.
bool PassesLike(const std::string& text, const std::string& pattern,
                std::optional<char> escape = {}) {
  Schema schema;
  schema.AddField("s", DataType::Parse("STRING"));
  const Datum value = std::string_view(text);
  Evaluator evaluator(
      [&](size_t /*column*/) { return BuildColumn(schema.fields[0].type, {&value, 1}); });
  const auto passes = [&](const char* subject) {
    const std::string sql =
        fmt::format("{} LIKE ?{}", subject, escape ? fmt::format(" ESCAPE '{}'", *escape) : "");
    const Filter filter({sql, {{Literal::Kind::kText, pattern}}}, schema);
    return !evaluator.Passing(filter.predicate(), {0}).empty();
  };
  EXPECT_EQ(passes("s"), passes("s || ''")) << text << " LIKE " << pattern;
  return passes("s");
}

TEST(Predicate, OrdersValuesAsSqlDoes) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  struct Case {
    Datum left;
    Datum right;
    int outcome;
  };
  const std::vector<Case> cases = {
      {int64_t{-1}, int64_t{1}, Predicate::kLess},
      {Int128{1} << 100, Int128{1}, Predicate::kGreater},
      {-0.0, 0.0, Predicate::kEqual},
      {kNan, -kNan, Predicate::kEqual},
      {-kNan, HUGE_VAL, Predicate::kGreater},
      {std::string_view("a"), std::string_view("ab"), Predicate::kLess},
      {std::string_view("é"), std::string_view("z"), Predicate::kGreater},
  };
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto& [left, right, outcome] = cases[i];
    for (int accepted = 0; accepted < 8; ++accepted) {
      SCOPED_TRACE(fmt::format("case {}, accepting {}", i, accepted));
      const Predicate columns{.op = Op::kCompareSubjects, .accepted = accepted};
      EXPECT_EQ(Passes(Comparing(accepted, right), left), (accepted & outcome) != 0);
      EXPECT_EQ(Passes(columns, left, right), (accepted & outcome) != 0);
      EXPECT_EQ(Comparing(accepted, right).Test({}), Truth::kUnknown);
      EXPECT_FALSE(Passes(columns, left, {}) || Passes(columns, {}, right));
    }
    const Predicate in{.op = Op::kIn, .values = {right}};
    EXPECT_EQ(Passes(in, left), outcome == Predicate::kEqual) << i;
  }
}

TEST(Predicate, MatchesLikePatterns) {
  struct Case {
    std::string text;
    std::string pattern;
    bool matches;
    std::optional<char> escape;
  };
  const std::vector<Case> cases = {
      {"", "", true},
      {"", "%%", true},
      {"", "_", false},
      {"abc", "ab", false},
      {"abc", "ABC", false},
      {"abab", "%ab", true},
      {"é", "_", true},
      {"é", "%__", false},
      {"a\\b", "a\\_", true},
      {"50%", "50!%", true, '!'},
      {"500", "50!%", false, '!'},
      {"a!", "a!!", true, '!'},
      {"a%", "a%%", true, '%'},
      {"a", "a%%", false, '%'},
      // This would never end if every % were retried.
      {std::string(300, 'a'), "%a%a%a%a%a%a%a%a%a%a%a%a%b", false},
  };
  for (const auto& [text, pattern, matches, escape] : cases) {
    EXPECT_EQ(PassesLike(text, pattern, escape), matches) << text << " LIKE " << pattern;
  }
}

// LIKE by its definition. Each string is one character, or in the pattern an escaped one.
bool LikeByDefinition(std::span<const std::string> text, std::span<const std::string> pattern) {
  if (pattern.empty()) return text.empty();
  if (pattern[0] == "%") {
    return LikeByDefinition(text, pattern.subspan(1)) ||
           (!text.empty() && LikeByDefinition(text.subspan(1), pattern));
  }
  return !text.empty() && (pattern[0] == "_" || pattern[0].ends_with(text[0])) &&
         LikeByDefinition(text.subspan(1), pattern.subspan(1));
}

TEST(Predicate, LikeAgreesWithItsDefinition) {
  std::mt19937 random(2);
  const auto draw = [&](const std::vector<std::string>& alphabet) {
    std::vector<std::string> drawn(random() % 6);
    for (std::string& item : drawn) item = alphabet[random() % alphabet.size()];
    return drawn;
  };
  int matches = 0;
  for (int round = 0; round < 5000; ++round) {
    const auto text = draw({"a", "a", "é", "è", "%", "!"});
    const auto pattern = draw({"a", "é", "%", "%", "%", "_", "_", "!%", "!!", "!é"});
    const bool expected = LikeByDefinition(text, pattern);
    ASSERT_EQ(PassesLike(Join(text, ""), Join(pattern, ""), '!'), expected)
        << Join(text, "") << " LIKE " << Join(pattern, "");
    matches += expected ? 1 : 0;
  }
  EXPECT_GT(matches, 300);
}

bool MayMatchWithin(const Predicate& predicate, const Bounds& bounds) {
  return MayMatch(predicate, [&](size_t /*column*/) { return bounds; });
}

TEST(MayMatch, IsExactForComparisonsAndListsOverARangeOfIntegers) {
  std::vector<Predicate> leaves = {OnColumn({.op = Op::kIn}),
                                   OnColumn({.op = Op::kIn, .values = {int64_t{1}, int64_t{4}}})};
  for (int accepted = 0; accepted < 8; ++accepted)
    leaves.push_back(Comparing(accepted, int64_t{2}));
  for (size_t i = 0; i < leaves.size(); ++i) {
    for (int64_t min = 0; min <= 5; ++min) {
      bool some_value_passes = false;
      for (int64_t max = min; max <= 5; ++max) {
        some_value_passes |= Passes(leaves[i], max);
        EXPECT_EQ(MayMatchWithin(leaves[i], {min, max}), some_value_passes)
            << "leaf " << i << " from " << min << " to " << max;
      }
    }
  }
}

TEST(MayMatch, UsesNullCountsAndDistrustsUnknownBounds) {
  const Datum one = int64_t{1};
  const Datum two = int64_t{2};
  const Predicate is_null = OnColumn({.op = Op::kIsNull});
  const Predicate is_set = OnColumn({.op = Op::kIsNull, .negated = true});
  const Predicate is_one = Comparing(Predicate::kEqual, one);
  const Predicate is_two = Comparing(Predicate::kEqual, two);
  struct Case {
    const char* name;
    Predicate predicate;
    Bounds bounds;
    bool may_match;
  };
  const std::vector<Case> cases = {
      {"IS NULL, no statistics", is_null, {}, true},
      {"IS NULL, no nulls", is_null, {.may_be_null = false}, false},
      {"IS NOT NULL, no nulls", is_set, {.may_be_null = false}, true},
      {"IS NOT NULL, only nulls", is_set, {.may_be_set = false}, false},
      {"=, only nulls", is_one, {.may_be_set = false}, false},
      {"=, no minimum", is_one, {.max = two}, true},
      {"=, no maximum", is_two, {.min = one}, true},
      {"=, zeros of either sign", Comparing(Predicate::kEqual, 0.0), {-1.0, -0.0}, true},
      {"NOT IN", OnColumn({.op = Op::kIn, .negated = true, .values = {one}}), {two, two}, true},
      {"AND", {Op::kAll, {is_one, is_two}}, {one, one}, false},
      {"OR", {Op::kAny, {is_two, is_one}}, {one, one}, true},
      {"TRUE", {Op::kAll}, {.may_be_set = false}, true},
      {"FALSE", {Op::kAny}, {}, false},
      {"NULL", {Op::kUnknown}, {}, false},
      {"IS TRUE", {Op::kIsTrue, {is_two}}, {one, one}, false},
      {"IS NOT TRUE", {.op = Op::kIsTrue, .children = {is_two}, .negated = true}, {one, one}, true},
  };
  for (const auto& [name, predicate, bounds, may_match] : cases) {
    EXPECT_EQ(MayMatchWithin(predicate, bounds), may_match) << name;
  }
}

}  // namespace
}  // namespace lakevec
