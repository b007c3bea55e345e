// Users' data as it arrives: Arrow batches of any types, from files or from a caller's stream.
#pragma once

#include <arrow/type_fwd.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/ingest/survey.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/columns.h"

namespace lakevec {

inline constexpr const char* kUnreadable = "cannot read the data";

template <typename T>
T Readable(arrow::Result<T> result) {
  return Unwrap(std::move(result), kUnreadable, Errc::kInvalidArgument);
}

using TextStyles = std::shared_ptr<const std::vector<TextStyle>>;

struct Stream {
  std::shared_ptr<arrow::RecordBatchReader> batches;
  // A bare matrix: one column of vectors, whose name means nothing. Its keys are its row numbers.
  bool is_matrix = false;
  std::optional<int64_t> rows;
  // Set for a text file. Its columns are then strings, and two more follow them: each row's line,
  // and what is wrong with it, if it could not be divided.
  TextStyles styles;
  bool marks_problems = false;  // Only the second of those follows.
};

class InputReader;

struct Input {
  std::string name;  // For messages; empty for data in memory.
  std::function<Stream()> open;
  ReadOptions options;
  std::shared_ptr<InputReader> reader;  // Set if someone has looked ahead.
};

Input StreamInput(Stream stream, ReadOptions options = {});

// Some rows of an input.
struct Slice {
  int64_t size() const;
  Slice Part(int64_t begin, int64_t count) const;
  // "row 7", counted from 0, or "line 9".
  std::string PlaceOf(int64_t row) const;
  // Null unless the column is from a text file.
  const TextStyle* style(int column) const { return styles ? &(*styles)[column] : nullptr; }

  std::shared_ptr<arrow::RecordBatch> batch;
  int64_t first_row = 0;
  bool is_matrix = false;
  TextStyles styles;
  Column lines;
  Column problems;
};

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
  Slice ToSlice(std::shared_ptr<arrow::RecordBatch> batch) const;

  std::string name_;
  ReadOptions options_;
  Stream stream_;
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
