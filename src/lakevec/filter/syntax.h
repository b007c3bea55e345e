// Parses one SQL expression into a tree, without regard to types. docs/filters.md has the language.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/filter/literal.h"
#include "lakevec/filter/tokens.h"
#include "lakevec/format/schema.h"

namespace lakevec {

// The most that brackets may nest, and the most operators and functions, apart from AND, OR and
// NOT, that one value may pass through. These bound the recursion of everything that walks a tree.
inline constexpr int kMaxSqlDepth = 200;

struct Syntax {
  // kNumber and kText are literals as they were written. TRUE, FALSE and NULL are calls.
  enum class Kind { kNumber, kText, kParam, kColumn, kCall };

  Kind kind;
  SqlPosition position;
  // The literal, the column's name, or the name under which functions.h lists the function or
  // operator. A name that a user cannot call begins with a space.
  std::string text;
  std::vector<const Syntax*> arguments;
  size_t param = 0;  // For kParam, the number of ? marks before this one.
  // The target of a cast, or the type that was written before a kText, as in DATE '2026-01-31'.
  std::optional<DataType> type;
  int height = 0;
};

struct SyntaxTree {
  std::deque<Syntax> nodes;
  const Syntax* root = nullptr;
  size_t params = 0;  // The number of ? marks.
};

// `schema` decides only whether a word such as CASE is a column's name. `subject` is as in
// SqlPosition. Throws kInvalidArgument.
SyntaxTree ParseSql(std::string_view sql, const Schema& schema, const char* subject);

}  // namespace lakevec
