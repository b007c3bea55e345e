// Where a command's rows go, and in what form.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace lakevec::cli {

struct Destination {
  std::string format;  // If empty, the path's extension decides.
  std::string path;    // Empty for standard output.
};

// Returns null at the end.
using NextBatch = std::function<std::shared_ptr<arrow::RecordBatch>()>;

// A file appears only once it is whole.
void WriteRows(const Destination& destination, const std::shared_ptr<arrow::Schema>& schema,
               const NextBatch& next);
void WriteRows(const Destination& destination, const arrow::Table& rows);

// To standard output. Throws if that fails.
void Print(std::string_view text);

}  // namespace lakevec::cli
