// The one place where Arrow's failures become lakevec's, and back.
#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <exception>
#include <string_view>
#include <utility>

#include "lakevec/base/error.h"

namespace lakevec {

// `subject` is what was being worked on, such as a path. `blame` is the code for a failure that
// lies in the data: a table's file is corrupt, a user's is an invalid argument.
[[noreturn]] void FailArrow(const arrow::Status& status, std::string_view subject, Errc blame);

inline void Unwrap(const arrow::Status& status, std::string_view subject = "Arrow",
                   Errc blame = Errc::kInternal) {
  if (!status.ok()) FailArrow(status, subject, blame);
}

template <typename T>
T Unwrap(arrow::Result<T> result, std::string_view subject = "Arrow",
         Errc blame = Errc::kInternal) {
  Unwrap(result.status(), subject, blame);
  return std::move(result).ValueUnsafe();
}

// For a callback that Arrow calls: the exception being handled, in a form that Unwrap restores.
arrow::Status CurrentStatus();

// Rethrows the exception being handled as an Error. Parquet's low-level classes throw their own.
[[noreturn]] void RethrowForeign(std::string_view subject, Errc blame);

// Runs `body`, which calls such classes.
template <typename Body>
auto CatchForeign(std::string_view subject, Errc blame, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (...) {
    RethrowForeign(subject, blame);
  }
}

}  // namespace lakevec
