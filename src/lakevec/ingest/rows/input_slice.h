// The unit in which input moves through ingest: an Arrow batch in the user's own types, with what
// is needed to parse its text columns, recover its pandas index, and name a bad row's line.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "lakevec/columns/columns.h"
#include "lakevec/ingest/text/survey.h"

namespace lakevec {

// One entry for each column: how to parse it if it is still text, and otherwise null.
using TextStyles = std::vector<std::shared_ptr<const TextStyle>>;

struct InputColumn {
  std::shared_ptr<arrow::Field> field;
  Column values;
  std::shared_ptr<const TextStyle> style;
};

// The unnamed levels of a pandas index. They are kept apart from the columns until it is known
// whether they are a key, data, or mere row numbers.
struct RowLabels {
  enum class Kind {
    kNone,
    kBareMatrix,  // There are no levels, and the rows go by their numbers.
    kPositions,   // 0, 1, 2 and so on, which pandas gives to a frame by default.
    kIntegers,    // These may be keys, or only the row numbers that filtering or sorting left.
    kOther,       // Text, dates or several levels, which someone chose.
  };

  // Whether the labels may carry information beyond the order of the rows.
  bool are_informative() const { return kind >= Kind::kIntegers; }

  Kind kind = Kind::kNone;
  std::vector<InputColumn> levels;
  // Set only for labels computed from a RangeIndex. InsertLabels makes it true, which tells
  // PandasIndex::Verify that the range must match the rows.
  std::shared_ptr<bool> used;
};

struct InputSlice {
  int64_t size() const;
  InputSlice Part(int64_t begin, int64_t count) const;
  // A row's position for a message: "line 9" in a text file, and otherwise "row 7", counted from 0.
  std::string PlaceOf(int64_t row) const;
  bool is_from_text_file() const { return lines != nullptr; }
  bool has_text_to_parse() const;
  const TextStyle* style(int column) const { return styles[column].get(); }
  std::vector<std::string> names() const;

  void Insert(int at, const InputColumn& column);
  InputColumn Remove(int column);

  // The names that pandas gives to the labels in reset_index: index, or level_0, level_1 and so on.
  std::vector<std::string> LabelNames() const;
  // Whether each level of the labels is only a copy of a column.
  bool LabelsRepeatColumns() const;
  // Turns the labels into columns, one for each of `label_names`.
  void InsertLabels(int at, const std::vector<std::string>& label_names);

  std::shared_ptr<arrow::RecordBatch> batch;
  // The number of rows that precede this slice in its input.
  int64_t first_row = 0;
  bool is_matrix = false;  // If true, column 0 holds the vectors, and its name is made up.
  TextStyles styles;
  RowLabels labels;
  // Each row's line number. Null unless the input is a text file.
  Column lines;
  // Why each malformed row is malformed, with nulls for good rows. Null if the input marks none.
  Column problems;
};

// `count` integers from `first`, `step` apart.
InputColumn CountingColumn(const std::string& name, int64_t first, int64_t step, int64_t count);

}  // namespace lakevec
