// LIKE, regular expressions and their simpler relatives. Regular expressions run on RE2, through
// Arrow, so matching takes time in proportion to the text, whatever the pattern.
#include <arrow/compute/api_scalar.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "lakevec/filter/functions.h"

namespace lakevec {
namespace {

constexpr size_t kMaxPatternBytes = 10'000;

Term UnknownMatch(const SqlCall& call) { return call.Gives(Predicate::Constant(Truth::kUnknown)); }

Term Match(const SqlCall& call, const ExpressionPtr& text, const char* function,
           const std::string& pattern) {
  const DataType type{TypeKind::kBoolean};
  const auto options = std::make_shared<arrow::compute::MatchSubstringOptions>(pattern);
  return call.Gives(MakeCall(call.position, type, {text}, ArrowKernel(function, type, options)));
}

// The pattern is the call's second argument, or was made from it.
Term MatchRegex(const SqlCall& call, const ExpressionPtr& text, const std::string& regex) {
  const SqlPosition position = call.arguments[1].position;
  if (ToLiteral(call.arguments[1]).text.size() > kMaxPatternBytes)
    position.Fail(fmt::format("a pattern can have at most {} bytes", kMaxPatternBytes));
  // Matching a constant compiles the pattern now, so that a bad one fails even if no row is tested.
  Match({.position = position}, MakeConstant(position, TextType(), std::string_view("")),
        "match_substring_regex", regex);
  return Match(call, text, "match_substring_regex", regex);
}

// As a range of values if that lets statistics and an index answer it.
Term MatchPrefix(const SqlCall& call, const ExpressionPtr& text, std::string prefix) {
  if (text->path.empty()) return Match(call, text, "starts_with", prefix);
  const auto compare = [&](int accepted) {
    return BindComparison(call.Gives(text), accepted,
                          call.Gives(Literal{Literal::Kind::kText, prefix}));
  };
  Predicate range{Predicate::Op::kAll, {compare(Predicate::kGreater | Predicate::kEqual)}};
  while (prefix.ends_with('\xFF')) prefix.pop_back();
  if (!prefix.empty()) {
    prefix.back() = static_cast<char>(static_cast<uint8_t>(prefix.back()) + 1);
    range.children.push_back(compare(Predicate::kLess));
  }
  return call.Gives(std::move(range));
}

// A LIKE pattern, with its escapes resolved.
struct LikePattern {
  std::string shape;  // Its wildcards, with an x for each run of other characters, such as "%x_".
  std::string plain;  // All the other characters.
  std::string regex;

  LikePattern(std::string_view pattern, std::optional<char> escape, SqlPosition position) {
    for (size_t i = 0; i < pattern.size(); ++i) {
      const bool is_escaped = pattern[i] == escape;
      if (is_escaped && ++i == pattern.size())
        position.Fail("the pattern ends with its escape character");
      const char c = pattern[i];
      const char kind = !is_escaped && (c == '%' || c == '_') ? c : 'x';
      if (kind == '%' && shape.ends_with('%')) continue;
      if (kind != 'x' || !shape.ends_with('x')) shape += kind;
      if (kind == 'x') {
        plain += c;
        regex +=
            (c & 0x80) != 0 ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<int>(c));
      } else {
        regex += kind == '%' ? ".*" : ".";
      }
    }
  }
};

Term BindLike(SqlCall& call) {
  const bool ignores_case = call.name == " ilike";
  const char* name = ignores_case ? "ILIKE" : "LIKE";
  ExpressionPtr text = ToText(call.arguments[0], name);
  Term given = call.arguments[1];
  if (ignores_case) {
    text = BindLower(call.position, text);
    given.form = BindLower(given.position, ToText(given, name));
  }
  std::optional<char> escape;
  if (call.arguments.size() > 2) {
    const Literal literal = ToLiteral(call.arguments[2]);
    if (literal.KindFor(TextType()) != Literal::Kind::kText || literal.text.size() != 1)
      call.arguments[2].position.Fail("the escape must be one ASCII character");
    escape = literal.text[0];
    if (ignores_case && std::isalpha(static_cast<uint8_t>(*escape)) != 0)
      call.arguments[2].position.Fail("the escape of ILIKE cannot be a letter");
  }
  const std::optional<std::string> source = ConstantText(given, name);
  if (!source) return UnknownMatch(call);
  const LikePattern pattern(*source, escape, given.position);
  if (pattern.shape.empty() || pattern.shape == "x") {
    return call.Gives(BindComparison(call.Gives(text), Predicate::kEqual,
                                     call.Gives(Literal{Literal::Kind::kText, pattern.plain})));
  }
  if (pattern.shape == "%" || pattern.shape == "x%") return MatchPrefix(call, text, pattern.plain);
  if (pattern.shape == "%x") return Match(call, text, "ends_with", pattern.plain);
  if (pattern.shape == "%x%") return Match(call, text, "match_substring", pattern.plain);
  return MatchRegex(call, text, "(?s)^" + pattern.regex + "$");
}

// starts_with, ends_with and contains. The last also takes a list.
Term BindSubstringTest(SqlCall& call) {
  const Term& subject = call.arguments[0];
  const Literal* literal = subject.As<Literal>();
  if (call.name == "contains" && (literal != nullptr ? literal->kind == Literal::Kind::kList
                                                     : Typed(subject)->type.is_nested())) {
    return BindArrayContains(call);
  }
  const ExpressionPtr text = ToText(subject, call.name);
  const std::optional<std::string> part = ConstantText(call.arguments[1], call.name);
  if (!part) return UnknownMatch(call);
  if (call.name == "starts_with") return MatchPrefix(call, text, *part);
  return Match(call, text, call.name == "contains" ? "match_substring" : "ends_with", *part);
}

Term BindRegex(SqlCall& call) {
  const ExpressionPtr text = ToText(call.arguments[0], call.name);
  const std::optional<std::string> regex = ConstantText(call.arguments[1], call.name);
  const std::optional<std::string> flags =
      call.arguments.size() > 2 ? ConstantText(call.arguments[2], call.name) : "";
  if (!flags || flags->find_first_not_of("is") != std::string::npos)
    call.arguments[2].position.Fail(
        "the flags can be i, to ignore case, and s, for . to match a newline");
  if (!regex) return UnknownMatch(call);
  const std::string prefix = flags->empty() ? "" : "(?" + *flags + ")";
  // The pattern is checked alone, since brackets around it could hide its own unbalanced ones.
  Term match = MatchRegex(call, text, prefix + *regex);
  if (call.name == "regexp_full_match")
    return MatchRegex(call, text, prefix + "^(?:" + *regex + ")$");
  if (call.name != "!~") return match;
  Predicate condition = ToCondition(std::move(match));
  condition.Negate();
  return call.Gives(std::move(condition));
}

constexpr auto kPatternFunctions = std::to_array<SqlFunction>({
    {" like", 2, 3, BindLike},
    {" ilike", 2, 3, BindLike},
    {"starts_with", 2, 2, BindSubstringTest},
    {"ends_with", 2, 2, BindSubstringTest},
    {"contains", 2, 2, BindSubstringTest},
    {"regexp_matches", 2, 3, BindRegex},
    {"regexp_full_match", 2, 3, BindRegex},
    {"~", 2, 2, BindRegex},
    {"!~", 2, 2, BindRegex},
});

}  // namespace

std::span<const SqlFunction> PatternFunctions() { return kPatternFunctions; }

}  // namespace lakevec
