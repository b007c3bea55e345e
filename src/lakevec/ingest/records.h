// A text file as rows of cells whose types are not yet known.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/ingest/read_options.h"

namespace lakevec {

inline constexpr size_t kMaxColumns = 10'000;
inline constexpr size_t kMaxRecordBytes = 256 << 20;

struct TextCell {
  std::string_view text;
  bool present = false;  // Not if a CSV field is empty, or a JSON object lacks the member.
  bool quoted = false;   // By a CSV writer that quotes only text.
};

// Valid until the next is read.
struct Record {
  int64_t line = 0;             // From 1.
  std::vector<TextCell> cells;  // There may be fewer than names.
  std::string problem;          // If it has one, the cells mean nothing.
  std::deque<std::string> unescaped;
};

class Records {
 public:
  virtual ~Records() = default;

  // JSON's grow as it is read. Some may be empty, as those of an unnamed pandas index are.
  const std::vector<std::string>& names() const { return names_; }
  // The last cell of each record is a vector, and any others are a pandas index.
  bool is_matrix() const { return is_matrix_; }
  char delimiter() const { return delimiter_; }  // Zero for JSON, whose cells are JSON too.

  virtual bool Next(Record& record) = 0;
  virtual void Rewind() = 0;
  // How much of the text it is done with.
  virtual size_t offset() const = 0;

 protected:
  std::vector<std::string> names_;
  bool is_matrix_ = false;
  char delimiter_ = 0;
};

// `text` is UTF-8, and must outlive them. Both find the layout from its start.
std::unique_ptr<Records> CsvRecords(std::string_view text, const ReadOptions& options);
std::unique_ptr<Records> JsonRecords(std::string_view text);

}  // namespace lakevec
