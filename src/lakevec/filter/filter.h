// The entry to this layer: a user's SQL, bound to a schema's columns. docs/filters.md has the
// language. The SQL is split into tokens (tokens.h), parsed (syntax.h) and bound (binder.h), which
// gives a Predicate or an Expression for evaluator.h. What is bound is immutable, so threads may
// share it.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/base/memory.h"
#include "lakevec/base/system.h"
#include "lakevec/filter/literal.h"
#include "lakevec/filter/predicate.h"
#include "lakevec/format/schema.h"

namespace lakevec {

// A filter as the user gave it. Each ? takes the next of `params`, which is never read as SQL.
struct Where {
  std::string sql;
  std::vector<Literal> params;
  // What now() gives. It is fixed here, since one request may bind its filter several times.
  int64_t now_millis = NowMillis();
};

// A filter bound to one schema's columns. One serves all buckets, and is charged to the memory
// budget of the thread's current context.
class Filter {
 public:
  // A digest of the SQL and its values, by which results are cached. Two filters on one schema have
  // equal identities only if they mean the same.
  using Identity = std::array<uint8_t, 16>;

  // Throws kInvalidArgument, naming the position and the problem.
  Filter(const Where& where, const Schema& schema);

  // Returns null if `where` is empty.
  static std::shared_ptr<const Filter> Bind(const std::optional<Where>& where,
                                            const Schema& schema);

  const Predicate& predicate() const { return predicate_; }
  const Identity& identity() const { return identity_; }

  // A filter is the AND of two parts. Value indexes can answer the first, which is null if it would
  // pass every row. The second must be evaluated row by row, and is null if there is none.
  const Filter* indexed_part() const { return computed_part_ ? indexed_part_.get() : this; }
  const Predicate* computed_part() const { return computed_part_ ? &*computed_part_ : nullptr; }

 private:
  Filter(Predicate predicate, Identity identity)
      : predicate_(std::move(predicate)), identity_(identity) {}
  void Divide();

  std::optional<Reservation> memory_;
  Predicate predicate_;
  Identity identity_{};
  std::unique_ptr<const Filter> indexed_part_;
  std::optional<Predicate> computed_part_;
};

// One column's new value, as the user gave it: SQL, or else a value.
struct Assignment {
  std::string column;
  std::variant<std::string, Literal> value;
};

// SQL's UPDATE, bound to one schema's columns.
struct BoundUpdate {
  // The ? marks of `assignments`, in order, take the first of `where.params`, and its own the rest.
  // Throws kInvalidArgument.
  BoundUpdate(std::span<const Assignment> assignments, Where where, const Schema& schema);

  // Each column's position in the schema, and its value in the column's type.
  std::vector<std::pair<size_t, ExpressionPtr>> values;
  Where rest;  // The filter, with only its own params.
};

}  // namespace lakevec
