// Finds out what a column of text holds, from all of its cells.
#pragma once

#include <array>
#include <optional>

#include "lakevec/ingest/records.h"

namespace lakevec {

inline DataType TextType() { return {.kind = TypeKind::kVarChar, .size = DataType::kMaxLength}; }

enum class VectorSort { kNone, kIntegers, kFloats };

// How a column's cells are to be read.
struct TextStyle {
  bool json = false;
  char decimal_mark = 0;  // Zero if nothing has settled it.
  DateOrder date_order = DateOrder::kUnknown;
  bool order_given = false;

  // For a new table.
  std::optional<DataType> type;  // Empty if it has only nulls.
  // Its type as a key, which must keep any two keys apart: text for 007, but an integer for 1.0.
  DataType key_type = TextType();
  VectorSort vectors = VectorSort::kNone;
  std::string doubt;  // If not empty, why `type` is only one of two readings.

  bool counts_rows = false;     // It is an unnamed index of 0, 1, 2 and so on.
  bool is_dispensable = false;  // A write to a table that lacks the column may leave it out.
};

class Survey {
 public:
  // `options` must outlive it.
  Survey(const ReadOptions& options, bool json, int depth = 0)
      : options_(&options), json_(json), depth_(depth) {}

  // A cell that is malformed counts as text.
  void Add(const TextCell& cell);

  // The decimal mark that its cells prove, or zero.
  char ProvenMark() const;
  // `file_mark` is the one that the file's columns prove.
  TextStyle Conclude(char delimiter, char file_mark) const;

 private:
  // The cells as numbers, under one of the two decimal marks.
  struct Numbers {
    bool all = true;
    bool integers = true;
    bool reals = true;
    bool fraction = false;
    bool grouped = false;
    // How the fractions are spelled, which decides the type of a key.
    bool whole = true;        // All are such as 1 or 1.00, and a double holds them exactly.
    bool shortest = true;     // All are as a program prints a double: 1.0 or 1.5, but not 1.50.
    bool point_zero = false;  // One is such as 1.0.
    size_t min_decimals = SIZE_MAX;
    size_t max_decimals = 0;
  };

  void AddJson(std::string_view value);
  void AddArray(std::string_view value);
  void AddObject(std::string_view value);
  void AddText(std::string_view text, bool quoted);
  void AddNumber(std::string_view text);
  void AddMoment(std::string_view text);
  void AddVector(std::string_view text);
  std::optional<DataType> NestedType() const;
  DataType KeyTypeOfNumbers(size_t mark) const;
  void ConcludeNumbers(char delimiter, char file_mark, TextStyle& style) const;
  void ConcludeMoments(TextStyle& style) const;

  const ReadOptions* options_;
  bool json_;
  int depth_;

  // What any cell has been.
  bool scalars_ = false;
  bool null_words_ = false;
  bool arrays_ = false;
  bool objects_ = false;
  // What all may still be.
  bool structured_ = true;
  bool booleans_ = true;
  bool clocks_ = true;
  std::array<Numbers, 2> numbers_;              // With a point, and with a comma.
  bool counts_as_number_ = true;                // Not if a number is quoted, or padded like a code.
  std::array<bool, 2> moments_ = {true, true};  // With the day first, and with the month.
  bool vectors_ = true;

  bool commas_ = false;
  bool times_ = false;
  bool nanos_ = false;
  std::array<bool, 2> zoned_ = {false, false};  // Without, and with.
  bool year_first_ = true;
  char short_year_ = 0;
  bool seen_vector_ = false;
  bool float_vectors_ = false;
  std::string first_;

  std::vector<Survey> element_;  // At most one.
  std::vector<std::pair<std::string, Survey>> members_;
};

// Whether a CSV reader would take this value, by itself and without quotes, for the text it is.
bool ReadsAsText(std::string_view value);

}  // namespace lakevec
