// Evaluates expressions and conditions on one batch of rows. Each part of a condition sees only the
// rows that are still undecided, and a column is read only if some row needs it.
#pragma once

#include <functional>
#include <vector>

#include "lakevec/filter/expression.h"

namespace lakevec {

// For one thread. Its methods throw kInvalidArgument for a row that SQL makes an error.
class Evaluator {
 public:
  using Rows = std::vector<uint32_t>;  // Positions in the batch, ascending.

  // `read` returns a whole column of the batch, by its position in the schema. It is called at most
  // once for each.
  explicit Evaluator(std::function<Column(size_t column)> read) : read_(std::move(read)) {}

  static Rows FirstRows(size_t count);
  // Memory grows with the rows of one call. This is how many to pass for a leaf with a subject.
  static size_t RowsAtOnce(const Predicate& leaf);

  // Returns a value for each of `rows`, which must not be empty.
  Column Values(const Expression& expression, const Rows& rows);
  // Returns those of `rows` that pass.
  Rows Passing(const Predicate& predicate, Rows rows);

 private:
  std::vector<Truth> Truths(const Predicate& predicate, const Rows& rows);
  std::vector<Truth> ChainTruths(const Predicate& chain, const Rows& rows);
  Column Read(size_t column, const Rows& rows);
  Column Choose(const Expression& choice, const Rows& rows);

  std::function<Column(size_t)> read_;
  Columns columns_;
};

}  // namespace lakevec
