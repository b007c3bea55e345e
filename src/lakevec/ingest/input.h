// Users' data as it arrives: Arrow batches of any types, from files or from a caller's stream.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace lakevec {

struct Stream {
  std::shared_ptr<arrow::RecordBatchReader> batches;
  // A bare matrix: one column of vectors, whose name means nothing. Its keys are its row numbers.
  bool is_matrix = false;
};

struct Input {
  std::string name;  // For messages; empty for data in memory.
  std::function<Stream()> open;
};

// One input for each file, or for each file directly in a folder. The format is told by content:
// Parquet, Arrow (a file or a stream) or NumPy's .npy. A file is opened only when it is read.
std::vector<Input> FileInputs(std::span<const std::string> paths);

Input StreamInput(Stream stream);

// pandas saves an unnamed index under such a name. It is not the user's column, and is passed over.
inline bool IsPandasIndex(const std::string& name) { return name.starts_with("__index_level_"); }

// Calls visit(batch, first_row, is_matrix) for checked slices of a few megabytes, and at least
// once, so that even empty input has its columns looked at. Failures name the input.
using BatchVisitor = std::function<void(const arrow::RecordBatch&, int64_t, bool)>;
void ForEachBatch(const Input& input, const BatchVisitor& visit);

}  // namespace lakevec
