#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

struct Token {
  enum class Kind { kWord, kQuotedName, kNumber, kText, kSymbol, kEnd };

  Kind kind;
  std::string text;  // Without quotes.
  size_t offset;     // In bytes.
};

// The last token is kEnd.
std::vector<Token> Tokenize(std::string_view sql);

// Throws kInvalidArgument, with the position counted in characters from 1.
[[noreturn]] void FailInFilter(std::string_view sql, size_t offset, std::string_view problem);

}  // namespace lakevec
