// The functions that fold a column's versions into one value, with the results that Java gives.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "lakevec/columns/columns.h"
#include "lakevec/table/schema/options.h"

namespace lakevec {

// One column value during a merge. Unless the value was computed, `row` names the input row that
// has it, so that nested values and vectors can be copied later without being decoded.
struct Cell {
  static constexpr uint32_t kComputed = RowRef::kNull;

  Datum value;
  uint32_t row = kComputed;
};

class Aggregate {
 public:
  enum class Function {
    kLastValue,
    kLastNonNullValue,
    kFirstValue,
    kFirstNonNullValue,
    kMin,
    kMax,
    kBoolAnd,
    kBoolOr,
    kSum,
    kProduct,
    kListAgg,
  };
  using Texts = std::deque<std::string>;  // Owns the text that was computed for one column.

  Aggregate(Field field, Function function) : field_(std::move(field)), function_(function) {}

  // Returns the function that `options` set for `field`. If they set none, returns
  // last_non_null_value when `required`, and otherwise nothing.
  static std::optional<Aggregate> FromOptions(const Options& options, const Field& field,
                                              bool required);

  Function function() const { return function_; }
  bool can_overflow() const {
    return (function_ == Function::kSum || function_ == Function::kProduct) &&
           !field_.type.is_real();
  }

  // Folds `newer` into `older`. The caller clears `started` for each key; the first_value functions
  // set it once they have their value.
  Cell Add(Cell older, Cell newer, bool& started, Texts& texts) const;
  Cell Retract(Cell total, Cell retracted) const;
  // Throws kInvalidArgument if Retract would.
  void CheckRetractable() const;

 private:
  Cell Arithmetic(const Datum& a, char operation, const Datum& b) const;
  Cell Concatenate(Cell older, Cell newer, Texts& texts) const;

  Field field_;
  Function function_;
  bool ignore_retract_ = false;
  bool distinct_ = false;
  std::string delimiter_;
};

}  // namespace lakevec
