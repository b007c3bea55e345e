// Resolves the names, bound values and functions of a syntax tree, giving a Term.
#pragma once

#include <span>

#include "lakevec/filter/syntax.h"
#include "lakevec/filter/term.h"

namespace lakevec {

// `schema` and `params` must outlive the binder.
class Binder {
 public:
  // `params` has one for each ? mark. `now_millis` is what now() gives, since 1970.
  Binder(const Schema& schema, std::span<const Literal> params, int64_t now_millis)
      : schema_(schema), params_(params), now_millis_(now_millis) {}

  // Throws kInvalidArgument, naming the position and the problem.
  Term Bind(const Syntax& node);

  // Whether anything bound so far depends on `now_millis`.
  bool has_read_clock() const { return has_read_clock_; }

 private:
  Term BindLeaf(const Syntax& node) const;
  Term BindClock(const Syntax& node);

  const Schema& schema_;
  std::span<const Literal> params_;
  int64_t now_millis_;
  bool has_read_clock_ = false;
};

}  // namespace lakevec
