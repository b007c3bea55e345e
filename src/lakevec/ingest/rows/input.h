// The common form of all input. An Input is a file or a caller's stream that has not been opened
// yet. InputReader opens it and yields validated InputSlices, and turns a BadRow into an error that
// names the file and line, or skips the row. A reader is for one thread at a time.
#pragma once

#include <arrow/type_fwd.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/ingest/rows/input_slice.h"
#include "lakevec/ingest/rows/pandas_index.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {

inline constexpr const char* kUnreadable = "cannot read the data";

// Unwraps the result of reading a user's data, so that a failure counts as bad input rather than as
// a corrupt table.
template <typename T>
T Readable(arrow::Result<T> result) {
  return Unwrap(std::move(result), kUnreadable, Errc::kInvalidArgument);
}

// An opened input: Arrow batches of any types, and how to interpret their columns.
struct InputBatches {
  std::shared_ptr<arrow::RecordBatchReader> batches;
  // If true, column 0 holds the vectors and its name is made up. Any other columns are a pandas
  // index.
  bool is_matrix = false;
  // The total number of rows, if it is known in advance.
  std::optional<int64_t> rows;
  // Set for a text file. Its columns are then strings, followed by two extra ones:
  // InputSlice::lines and InputSlice::problems.
  std::optional<TextStyles> styles;
  bool marks_problems = false;  // Typed input that ends with the `problems` column alone.
};

// A column that is in the name of a file's folder, and so has one value for all of its rows.
struct FolderColumn {
  std::string name;
  std::optional<std::string> value;
  std::shared_ptr<const TextStyle> style;
};

class InputReader;

struct Input {
  std::string name;  // For messages; empty for data in memory.
  std::function<InputBatches()> open;
  ReadOptions options;
  // Set if the input is already open, because `create` sampled it.
  std::shared_ptr<InputReader> reader;
  std::vector<FolderColumn> folder_columns;
};

Input StreamInput(InputBatches stream, ReadOptions options = {});

// Reads an input as checked slices of a few megabytes. Failures name the input.
class InputReader {
 public:
  struct Bounds {
    int64_t rows = 65536;
    int64_t bytes = 8 << 20;
  };

  explicit InputReader(const Input& input);

  // A slice that has the input's columns and no rows.
  const InputSlice& empty_slice() const { return empty_slice_; }
  std::optional<int64_t> rows() const { return stream_.rows; }

  // Makes the row labels the last columns of every slice. Call it before reading any.
  void ShowLabels();
  bool shows_labels() const { return shows_labels_; }

  // Looks `index` batches ahead without consuming any. Returns null beyond the end.
  const InputSlice* Peek(size_t index);
  // The next slice, which stays within `most` but has at least one row. Empty at the end.
  std::optional<InputSlice> Next(Bounds most);

  // Runs `body`, and puts the input's name before the message of any error about the data.
  void WithInputName(const std::function<void()>& body) const;
  // Calls visit(slice), and adds the input's name and the row's place to a BadRow. If bad rows are
  // to be skipped, it calls `visit` again for the runs of good rows, so `visit` must have no effect
  // when it throws.
  void Visit(const InputSlice& slice, const std::function<void(const InputSlice&)>& visit) const;

 private:
  InputSlice ToSlice(std::shared_ptr<arrow::RecordBatch> batch);

  std::string name_;
  ReadOptions options_;
  std::vector<FolderColumn> folder_columns_;
  InputBatches stream_;
  PandasIndex index_;
  bool shows_labels_ = false;
  InputSlice empty_slice_;
  std::deque<InputSlice> ahead_;
  int64_t rows_read_ = 0;
  bool ended_ = false;
};

// Visits each slice, and at least one of each input, so that even an empty one has its columns
// looked at. `before` counts the rows of the earlier inputs.
void ForEachSlice(std::span<const Input> inputs,
                  const std::function<void(const InputSlice&, int64_t before)>& visit);

}  // namespace lakevec
