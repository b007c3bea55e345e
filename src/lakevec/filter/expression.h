// An SQL expression whose names and types are resolved, as a tree. evaluator.h computes it for
// rows. It is immutable, so threads may share it, and one node may have several parents.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lakevec/columns/columns.h"
#include "lakevec/filter/predicate.h"
#include "lakevec/filter/tokens.h"

namespace lakevec {

// Computes a function for each row of its arguments. It throws kInvalidArgument for a bad value.
using Kernel = std::function<Column(const Columns& arguments)>;

struct Expression {
  static constexpr size_t kUsualRowBytes = 256;

  // The last three evaluate an argument only for the rows that need it, so a guard prevents errors.
  enum class Kind {
    kColumn,
    kConstant,
    kCall,
    kTruth,     // conditions[0], as a BOOLEAN.
    kCase,      // arguments[i] for the first of the conditions that passes, or else the last one.
    kCoalesce,  // The first argument that is not null.
  };

  Kind kind;
  DataType type;  // Its values have the Arrow type ToArrowType(type), and any of them may be null.
  SqlPosition position;
  std::vector<ExpressionPtr> arguments;
  std::vector<Predicate> conditions;
  Kernel kernel;
  Column constant;    // One row.
  size_t column = 0;  // A position in the schema's fields.
  std::string name;   // Of the column, for messages.

  // A *path* reads one column in a way that requests repeat, as do meta.tenant, attrs['color'] and
  // lower(name). Expressions with equal paths have equal values, so they can share a value index.
  // This is empty for any other expression.
  std::string path;
  bool may_fail = false;              // Whether some row could make it throw.
  size_t row_bytes = kUsualRowBytes;  // An estimate of the memory that evaluating one row takes.
  size_t steps = 1;                   // The nodes to evaluate, counting a shared one each time.
};

// The columns that evaluating may read, ascending.
std::vector<size_t> ColumnsRead(const Expression& expression);
std::vector<size_t> ColumnsRead(const Predicate& predicate);

}  // namespace lakevec
