// Users' data as it arrives: Arrow batches of any types, from files or from a caller's stream.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace lakevec {

inline constexpr const char* kUnreadable = "cannot read the data";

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

// Reads an input as checked slices of a few megabytes. Failures name the input.
class InputReader {
 public:
  static constexpr int64_t kMaxSliceRows = 65536;
  static constexpr int64_t kSliceBytes = 8 << 20;

  explicit InputReader(const Input& input);

  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }
  bool is_matrix() const { return stream_.is_matrix; }

  struct Bounds {
    int64_t rows;
    int64_t bytes;
  };
  // At least one row. Null at the end.
  std::shared_ptr<arrow::RecordBatch> Next(Bounds most = {kMaxSliceRows, kSliceBytes});
  // The number, within the input, of the first row that Next returned last.
  int64_t first_row() const { return first_row_; }

  // Runs `body`, and names the input in any complaint about data.
  void Blaming(const std::function<void()>& body) const;

 private:
  std::string name_;
  Stream stream_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::RecordBatch> rest_;
  int64_t row_bytes_ = 1;
  int64_t first_row_ = 0;
  int64_t rows_read_ = 0;
};

// Calls visit(batch, first_row, is_matrix) for each slice, and at least once, so that even empty
// input has its columns looked at.
void ForEachBatch(const Input& input,
                  const std::function<void(const arrow::RecordBatch&, int64_t, bool)>& visit);

}  // namespace lakevec
