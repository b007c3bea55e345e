// Splits a filter's SQL into tokens, and words errors with their position in the SQL.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

struct SqlToken {
  enum class Kind { kWord, kQuotedName, kNumber, kText, kSymbol, kEnd };

  Kind kind;
  std::string text;  // Without the enclosing quotes, and with doubled quotes made single.
  size_t offset;     // In bytes from the start of the SQL.
};

// The last token is always kEnd. Throws kInvalidArgument for an unclosed quote or a stray
// character.
std::vector<SqlToken> Tokenize(std::string_view sql);

// Throws kInvalidArgument for a problem at byte `offset` of `sql`. The message gives the position
// in characters, counted from 1.
[[noreturn]] void FailInFilter(std::string_view sql, size_t offset, std::string_view problem);

}  // namespace lakevec
