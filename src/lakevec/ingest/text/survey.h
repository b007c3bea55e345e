// Type inference for text. A ColumnSurvey sees every cell of a column, rules out each type that
// some cell does not fit, and concludes with a TextStyle: the column's type, decimal mark and date
// order.
#pragma once

#include <array>
#include <optional>

#include "lakevec/ingest/text/records.h"

namespace lakevec {

inline DataType TextType() { return {.kind = TypeKind::kVarChar, .size = DataType::kMaxLength}; }

// What the vectors in a column hold. kNone means that the column holds no vectors. Lists of
// integers, decimals or quoted numbers are kOtherNumbers, and are more often tags than vectors.
enum class VectorElements { kNone, kOtherNumbers, kFloats };

// How a column's cells are to be read.
struct TextStyle {
  bool json = false;
  char decimal_mark = 0;  // Zero if nothing has settled it.
  DateOrder date_order = DateOrder::kUnknown;
  bool order_given = false;
  std::string_view currency;  // The one sign that stands beside its numbers, if any. A constant.
  bool mostly_numbers = false;

  // The fields from here to `ambiguity` matter only where no table dictates the column's type.
  std::optional<DataType> type;  // Empty if it has only nulls.
  // The type to use if the column is a key. It must keep distinct keys distinct, so it is text for
  // 007, but an integer for 1.0.
  DataType key_type = TextType();
  VectorElements vectors = VectorElements::kNone;
  // Why `type` is text, if the cells resemble numbers or dates. It makes a warning.
  std::string why_text;
  // Only its JSON quotes keep it from being a column of integers.
  bool has_quoted_integers = false;
  // All its numbers are among those that a spreadsheet gives to the dates from 1950 to 2099.
  bool may_count_days = false;
  // If not empty, a message that says why `type` is only one of two possible readings.
  std::string ambiguity;

  bool counts_rows = false;     // The column is an unnamed index of 0, 1, 2 and so on.
  bool is_dispensable = false;  // A write to a table that lacks the column may leave it out.
};

class ColumnSurvey {
 public:
  // `options` must outlive the survey. `depth` is the nesting level within a JSON cell.
  ColumnSurvey(const ReadOptions& options, bool json, int depth = 0)
      : options_(&options), json_(json), depth_(depth) {}

  // A cell that is malformed counts as text.
  void Add(const TextCell& cell);

  // The decimal mark if only one of the two fits all cells, and otherwise zero.
  char ProvenDecimalMark() const;
  // `file_mark` is the decimal mark that the file's columns agree on, or zero. `delimiter` is zero
  // for JSON.
  TextStyle Conclude(char delimiter, char file_mark) const;

 private:
  // What is known of the cells when they are read as numbers under one decimal mark.
  struct NumberEvidence {
    // Every cell is a number; every one fits an int64; every one fits a double without loss.
    bool all = true;
    bool integers = true;
    bool reals = true;
    // Some cell has a fraction; some cell has thousands separators.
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
  void AddAmount(std::string_view text, bool quoted);
  void AddNumber(std::string_view text);
  void AddDateTime(std::string_view text);
  void AddVector(std::string_view text);
  std::optional<DataType> NestedType() const;
  DataType KeyTypeOfNumbers(size_t mark) const;
  void ConcludeNumbers(char delimiter, char file_mark, TextStyle& style) const;
  void ConcludeDateTimes(TextStyle& style) const;
  bool CountsAsNumber() const { return unquoted_ && unlike_codes_; }
  std::string WhyText(bool has_quoted_integers) const;

  const ReadOptions* options_;
  bool json_;
  int depth_;

  // Each of these is set once any cell is of that kind.
  bool scalars_ = false;
  bool null_words_ = false;
  bool arrays_ = false;
  bool objects_ = false;
  // Each of these is cleared once any cell rules that kind out.
  bool structured_ = true;
  bool booleans_ = true;
  bool times_of_day_ = true;
  std::array<NumberEvidence, 2> numbers_;  // With a point, and with a comma.
  bool unquoted_ = true;
  bool unlike_codes_ = true;  // False once a number is written as a code is, such as 007.
  bool day_counts_ = true;
  std::array<bool, 2> date_orders_ = {true, true};  // With the day first, and with the month.
  bool vectors_ = true;

  // Details that refine the type once its kind is known.
  bool commas_ = false;
  bool times_ = false;
  bool nanos_ = false;
  std::array<bool, 2> zoned_ = {false, false};  // Some date lacks a zone; some date has one.
  bool year_first_ = true;
  char short_year_ = 0;
  bool seen_vector_ = false;
  bool float_vectors_ = false;
  bool quoted_elements_ = false;
  std::string_view currency_;
  // The number of cells that resemble numbers, less the number of those that do not.
  int64_t lead_of_numbers_ = 0;
  // The starts of the first value and of the first that is not a plain number, for messages.
  std::string first_;
  std::string first_odd_;

  std::vector<ColumnSurvey> element_;  // The survey of the arrays' elements, if there are arrays.
  std::vector<std::pair<std::string, ColumnSurvey>> members_;
};

// Whether `value`, written to a CSV without quotes, would be read back as text rather than as a
// number, a date or null.
bool ReadsAsText(std::string_view value);

}  // namespace lakevec
