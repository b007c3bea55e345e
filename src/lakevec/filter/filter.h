// Parses an SQL predicate and binds it to a schema's columns, giving a Predicate tree. The language
// (docs/filters.md) has comparisons, IN, BETWEEN, LIKE, IS NULL, array_contains, AND, OR and NOT. A
// Filter is immutable, so threads may share it.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/filter/literal.h"
#include "lakevec/filter/predicate.h"
#include "lakevec/format/schema.h"

namespace lakevec {

// A filter as the user gave it. Each ? takes the next of `params`, which is never read as SQL.
struct Where {
  std::string sql;
  std::vector<Literal> params;
};

// A filter bound to one schema's columns.
class Filter {
 public:
  static constexpr int kMaxDepth = 200;  // Of nested brackets. It bounds the recursion.

  // Throws kInvalidArgument, naming the position and the problem.
  Filter(const Where& where, const Schema& schema);
  Filter(const Filter&) = delete;  // The predicate points into `texts_`.
  Filter& operator=(const Filter&) = delete;

  // Returns null if `where` is empty.
  static std::shared_ptr<const Filter> Bind(const std::optional<Where>& where,
                                            const Schema& schema);

  const Predicate& predicate() const { return predicate_; }
  // A cache key made of the SQL and the parameters. Two filters on one schema have equal identities
  // only if they mean the same.
  const std::string& identity() const { return identity_; }

 private:
  std::deque<std::string> texts_;  // Owns the text and bytes in the predicate's values.
  Predicate predicate_;
  std::string identity_;
};

}  // namespace lakevec
