// SQL predicates: comparisons, IN, BETWEEN, LIKE, IS NULL, array_contains, AND, OR and NOT.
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

// A filter bound to one schema's columns. Immutable.
class Filter {
 public:
  static constexpr int kMaxDepth = 200;

  // Throws kInvalidArgument, naming the position and the problem.
  Filter(const Where& where, const Schema& schema);
  Filter(const Filter&) = delete;  // The predicate points into `texts_`.
  Filter& operator=(const Filter&) = delete;

  // Null without a filter.
  static std::shared_ptr<const Filter> Bind(const std::optional<Where>& where,
                                            const Schema& schema);

  const Predicate& predicate() const { return predicate_; }
  // Equal for two filters only if they mean the same.
  const std::string& identity() const { return identity_; }

 private:
  std::deque<std::string> texts_;
  Predicate predicate_;
  std::string identity_;
};

}  // namespace lakevec
