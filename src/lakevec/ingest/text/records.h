// The interface that the CSV and JSON readers share. Each divides a text file into records, which
// are rows of cells that are still text. ColumnSurvey then infers the types, and ParseColumn
// converts the cells.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/ingest/text/read_options.h"

namespace lakevec {

inline constexpr size_t kMaxColumns = 10'000;
inline constexpr size_t kMaxRecordBytes = 256 << 20;

struct TextCell {
  std::string_view text;
  bool present = false;  // False for an empty CSV field, or a member that the JSON object lacks.
  bool quoted = false;   // True if the CSV's quotes mark this cell as text, not a number.
};

// One row. Its cells point into the file or into `unescaped`, and are valid until the next record
// is read.
struct TextRecord {
  int64_t line = 0;             // The line on which the record starts, from 1.
  std::vector<TextCell> cells;  // There may be fewer cells than column names.
  std::string problem;          // Why the row is malformed. If set, ignore `cells`.
  // Holds the text of cells that differ from the file's bytes.
  std::deque<std::string> unescaped;
};

class TextRecordReader {
 public:
  virtual ~TextRecordReader() = default;

  // The column names. A JSON reader adds to them as it meets new members. An unnamed pandas index
  // has empty names.
  const std::vector<std::string>& names() const { return names_; }
  // If true, the last cell of each record is a vector, and any other cells are a pandas index.
  bool is_matrix() const { return is_matrix_; }
  // Zero for JSON, in which each cell is the text of a JSON value.
  char delimiter() const { return delimiter_; }
  // The number of rows that the file says it has, if it does.
  std::optional<int64_t> promised_rows() const { return promised_rows_; }

  // Returns false at the end of the text.
  virtual bool Next(TextRecord& record) = 0;
  virtual void Rewind() = 0;
  // The number of leading bytes that have been read, whose pages the caller may release.
  virtual size_t offset() const = 0;

 protected:
  std::vector<std::string> names_;
  bool is_matrix_ = false;
  char delimiter_ = 0;
  std::optional<int64_t> promised_rows_;
};

// `text` is UTF-8 and must outlive the reader. The delimiter, the header and the arrangement of the
// rows are detected from the start of the text.
std::unique_ptr<TextRecordReader> OpenCsvRecords(std::string_view text, const ReadOptions& options);
std::unique_ptr<TextRecordReader> OpenJsonRecords(std::string_view text);

}  // namespace lakevec
