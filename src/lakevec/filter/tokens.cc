#include "lakevec/filter/tokens.h"

#include <algorithm>
#include <array>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"

namespace lakevec {
namespace {

bool IsWordPart(char c) {
  return IsDigit(c) || c == '_' || (c & 0x80) != 0 || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

// Appends to `text` what the quote at `start` encloses, and returns the offset after the closing
// quote. A doubled quote stands for one.
size_t ReadQuoted(std::string_view sql, size_t start, std::string& text) {
  const char quote = sql[start];
  for (size_t at = start + 1; at < sql.size(); ++at) {
    if (sql[at] == quote) {
      ++at;
      if (at == sql.size() || sql[at] != quote) return at;
    }
    text += sql[at];
  }
  FailInFilter(sql, start, fmt::format("this {} is never closed", quote));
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

size_t EndOfSymbol(std::string_view sql, size_t at) {
  constexpr std::array<std::string_view, 14> kSymbols = {"<=", ">=", "<>", "!=", "==", "<", ">",
                                                         "=",  "(",  ")",  ",",  "?",  "-", "+"};
  for (const std::string_view symbol : kSymbols) {
    if (sql.substr(at).starts_with(symbol)) return at + symbol.size();
  }
  FailInFilter(sql, at, fmt::format("unexpected '{}'", Printable(sql.substr(at, 1))));
}

}  // namespace

void FailInFilter(std::string_view sql, size_t offset, std::string_view problem) {
  const auto before = std::ranges::count_if(sql.substr(0, offset), StartsCharacter);
  Fail(Errc::kInvalidArgument, "filter, at position {}: {}", before + 1, problem);
}

std::vector<SqlToken> Tokenize(std::string_view sql) {
  std::vector<SqlToken> tokens;
  for (size_t at = 0; (at = sql.find_first_not_of(" \t\r\n", at)) != std::string_view::npos;) {
    const char c = sql[at];
    SqlToken& token = tokens.emplace_back(SqlToken{SqlToken::Kind::kSymbol, "", at});
    if (c == '\'' || c == '"' || c == '`') {
      token.kind = c == '\'' ? SqlToken::Kind::kText : SqlToken::Kind::kQuotedName;
      at = ReadQuoted(sql, at, token.text);
      continue;
    }
    if (IsDigit(c) || (c == '.' && at + 1 < sql.size() && IsDigit(sql[at + 1]))) {
      token.kind = SqlToken::Kind::kNumber;
      at = EndOfNumber(sql, at);
    } else if (IsWordPart(c)) {
      token.kind = SqlToken::Kind::kWord;
      while (at < sql.size() && IsWordPart(sql[at])) ++at;
    } else {
      at = EndOfSymbol(sql, at);
    }
    token.text = sql.substr(token.offset, at - token.offset);
  }
  tokens.push_back({SqlToken::Kind::kEnd, "", sql.size()});
  return tokens;
}

}  // namespace lakevec
