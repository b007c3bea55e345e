#include "lakevec/filter/tokens.h"

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

bool IsWordPart(char c) {
  return IsDigit(c) || c == '_' || (c & 0x80) != 0 || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

// Gives `token` what the quote at `start` encloses, and returns the offset after the closing
// quote. A doubled quote stands for one.
size_t ReadQuoted(std::string_view sql, size_t start, SqlToken& token) {
  const char quote = sql[start];
  for (size_t at = start + 1; at < sql.size(); ++at) {
    if (sql[at] == quote) {
      ++at;
      if (at == sql.size() || sql[at] != quote) return at;
    }
    token.text += sql[at];
  }
  token.position.Fail(fmt::format("this {} is never closed", quote));
}

// Returns the offset after the number at `at`. Letters count as part of it, so that 12x is one bad
// number and not two tokens.
size_t EndOfNumber(std::string_view sql, size_t at) {
  const auto exponent_sign = [&] {
    return (sql[at] == '-' || sql[at] == '+') && (sql[at - 1] | 0x20) == 'e';
  };
  while (at < sql.size() && (IsWordPart(sql[at]) || sql[at] == '.' || exponent_sign())) ++at;
  return at;
}

size_t EndOfSymbol(std::string_view sql, size_t at, SqlPosition position) {
  // A symbol comes before any that it begins with.
  constexpr std::array<std::string_view, 29> kSymbols = {
      "->>", "->", "<=", ">=", "<>", "!=", "==", "||", "//", "::", "&&", "@>", "!~", "<", ">",
      "=",   "(",  ")",  "[",  "]",  ",",  ".",  "?",  "-",  "+",  "*",  "/",  "%",  "~"};
  const std::string_view rest = sql.substr(at);
  if (rest.starts_with("--") || rest.starts_with("/*")) position.Fail("comments are not supported");
  for (const std::string_view symbol : kSymbols) {
    if (rest.starts_with(symbol)) return at + symbol.size();
  }
  position.Fail(fmt::format("unexpected '{}'", Printable(rest.substr(0, 1))));
}

}  // namespace

void SqlPosition::Fail(std::string_view problem) const {
  lakevec::Fail(Errc::kInvalidArgument, "{}, at position {}: {}", subject, character, problem);
}

std::vector<SqlToken> Tokenize(std::string_view sql, const char* subject) {
  std::vector<SqlToken> tokens;
  SqlPosition position{subject};
  size_t start = 0;  // The byte offset of `position`.
  const auto advance_to = [&](size_t at) {
    position.character += std::ranges::count_if(sql.substr(start, at - start), StartsCharacter);
    start = at;
    return position;
  };
  for (size_t at = 0; (at = sql.find_first_not_of(" \t\r\n", at)) != std::string_view::npos;) {
    const char c = sql[at];
    SqlToken& token = tokens.emplace_back(SqlToken{SqlToken::Kind::kSymbol, "", advance_to(at)});
    if (c == '\'' || c == '"' || c == '`') {
      token.kind = c == '\'' ? SqlToken::Kind::kText : SqlToken::Kind::kQuotedName;
      at = ReadQuoted(sql, at, token);
      continue;
    }
    if (IsDigit(c) || (c == '.' && at + 1 < sql.size() && IsDigit(sql[at + 1]))) {
      token.kind = SqlToken::Kind::kNumber;
      at = EndOfNumber(sql, at);
    } else if (IsWordPart(c)) {
      token.kind = SqlToken::Kind::kWord;
      while (at < sql.size() && IsWordPart(sql[at])) ++at;
    } else {
      at = EndOfSymbol(sql, at, position);
    }
    token.text = sql.substr(start, at - start);
  }
  tokens.push_back({SqlToken::Kind::kEnd, "", advance_to(sql.size())});
  return tokens;
}

}  // namespace lakevec
