// The one place where Arrow's failures become lakevec's, and back.
#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <exception>
#include <string_view>
#include <utility>

#include "lakevec/base/error.h"

namespace lakevec {

// Throws `status` as an Error. `subject` is what was being worked on, such as a path. `blame` is
// the code to use unless Arrow ran out of memory or lacks a feature: kCorrupt when reading a
// table's file, and kInvalidArgument when reading a user's.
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

// Wraps the exception being handled in a Status, from which Unwrap throws the same Error again.
// Callbacks that Arrow calls use it, because they must not throw.
arrow::Status CurrentStatus();

// Rethrows the exception being handled as an Error. Parquet's low-level classes throw their own.
[[noreturn]] void RethrowForeign(std::string_view subject, Errc blame);

// Runs `body`, which calls Parquet's low-level classes, and throws their exceptions as Errors.
template <typename Body>
auto CatchForeign(std::string_view subject, Errc blame, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (...) {
    RethrowForeign(subject, blame);
  }
}

}  // namespace lakevec
