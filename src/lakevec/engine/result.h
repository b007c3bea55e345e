// What every operation returns. A failure is an exception, so a result is always a success, and
// comes with whatever the user should know all the same.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "lakevec/base/context.h"
#include "lakevec/io/counters.h"

namespace lakevec::engine {

template <typename T>
struct Result {
  T value;
  // Every front end must show these. They can quote users' text, so see Printable.
  std::vector<std::string> warnings;
};

using Done = Result<std::monostate>;
using RowsResult = Result<std::shared_ptr<arrow::Table>>;

// Rows that are produced as they are asked for, all from one snapshot. For one thread at a time.
struct RowStream {
  std::shared_ptr<arrow::Schema> schema;
  // The batch is null at the end. Each call may have a context of its own.
  std::function<Result<std::shared_ptr<arrow::RecordBatch>>(Context&)> next;
};

// The pages of one query's hits, all from one snapshot. For one thread at a time.
struct PageStream {
  // The table is null after the last page. Each call may have a context of its own.
  std::function<RowsResult(Context&)> next;
};

inline std::vector<std::string> TakeCountedWarnings(Context& context) {
  std::vector<std::string> warnings = context.TakeWarnings();
  if (!warnings.empty()) Counters::Add(Counter::kWarnings, warnings.size());
  return warnings;
}

// Runs `body` as one operation: storage finds `context` through the thread, and the warnings that
// any layer has recorded in it go into the result.
template <typename Body>
auto RunOperation(Context& context, Body body) try {
  const Context::Scope scope(&context);
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return Done{{}, TakeCountedWarnings(context)};
  } else {
    return Result<decltype(body())>{body(), TakeCountedWarnings(context)};
  }
} catch (...) {
  Counters::Add(Counter::kErrors);
  throw;
}

// The same, for an operation that counts as a search.
template <typename Body>
auto RunCountedSearch(Context& context, Body body) {
  const CountedCall counted(Counter::kSearches, Counter::kSearchNanos);
  return RunOperation(context, std::move(body));
}

}  // namespace lakevec::engine
