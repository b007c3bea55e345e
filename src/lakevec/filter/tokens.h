// Splits SQL into tokens, and words errors with their position in it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lakevec/base/error.h"

namespace lakevec {

struct SqlPosition {
  const char* subject = "filter";  // What messages call the SQL. It must be a string literal.
  size_t character = 1;            // Counted from 1.

  // Throws kInvalidArgument.
  [[noreturn]] void Fail(std::string_view problem) const;

  // Runs `body`, and blames this position if it finds an argument invalid.
  template <typename Body>
  auto Blame(Body body) const try {
    return body();
  } catch (const Error& error) {
    if (error.code() != Errc::kInvalidArgument) throw;
    Fail(error.what());
  }
};

struct SqlToken {
  enum class Kind { kWord, kQuotedName, kNumber, kText, kSymbol, kEnd };

  Kind kind;
  std::string text;  // Without the enclosing quotes, and with doubled quotes made single.
  SqlPosition position;
};

// The last token is always kEnd. Throws kInvalidArgument for an unclosed quote, a comment or a
// stray character.
std::vector<SqlToken> Tokenize(std::string_view sql, const char* subject = "filter");

}  // namespace lakevec
