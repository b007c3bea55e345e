// Users' data as it arrives: Arrow batches of any types, from files or from a caller's stream.
#pragma once

#include <arrow/type_fwd.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/ingest/pandas_index.h"
#include "lakevec/ingest/slice.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {

inline constexpr const char* kUnreadable = "cannot read the data";

template <typename T>
T Readable(arrow::Result<T> result) {
  return Unwrap(std::move(result), kUnreadable, Errc::kInvalidArgument);
}

struct Stream {
  std::shared_ptr<arrow::RecordBatchReader> batches;
  // A matrix: a column of vectors, whose name means nothing. Any others are a pandas index.
  bool is_matrix = false;
  std::optional<int64_t> rows;
  // Set for a text file. Its columns are then strings, and two more follow them: each row's line,
  // and what is wrong with it, if it could not be divided.
  std::optional<TextStyles> styles;
  bool marks_problems = false;  // Only the second of those follows.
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
  std::function<Stream()> open;
  ReadOptions options;
  std::shared_ptr<InputReader> reader;  // Set if someone has looked ahead.
  std::vector<FolderColumn> folder_columns;
};

Input StreamInput(Stream stream, ReadOptions options = {});

// Reads an input as checked slices of a few megabytes. Failures name the input.
class InputReader {
 public:
  struct Bounds {
    int64_t rows = 65536;
    int64_t bytes = 8 << 20;
  };

  explicit InputReader(const Input& input);

  // With the columns, and no rows.
  const Slice& blank() const { return blank_; }
  std::optional<int64_t> rows() const { return stream_.rows; }

  // Makes the row labels the last columns of every slice. Call it before reading any.
  void ShowLabels();
  bool shows_labels() const { return shows_labels_; }

  // One of the batches that are still to come. Null beyond the end.
  const Slice* Peek(size_t index);
  // At least one row.
  std::optional<Slice> Next(Bounds most);

  // Runs `body`, and names the input in any complaint about data.
  void Blaming(const std::function<void()>& body) const;
  // Likewise for visit(slice), which may throw BadRow before it has had any effect. If bad rows are
  // to be skipped, it is then given the runs of rows between them.
  void Visit(const Slice& slice, const std::function<void(const Slice&)>& visit) const;

 private:
  Slice ToSlice(std::shared_ptr<arrow::RecordBatch> batch);

  std::string name_;
  ReadOptions options_;
  std::vector<FolderColumn> folder_columns_;
  Stream stream_;
  PandasIndex index_;
  bool shows_labels_ = false;
  Slice blank_;
  std::deque<Slice> ahead_;
  int64_t rows_read_ = 0;
  bool ended_ = false;
};

// Visits each slice, and at least one of each input, so that even an empty one has its columns
// looked at. `before` counts the rows of the earlier inputs.
void ForEachSlice(std::span<const Input> inputs,
                  const std::function<void(const Slice&, int64_t before)>& visit);

}  // namespace lakevec
