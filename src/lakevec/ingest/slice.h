// Some rows of a user's input, with what is known about where they came from.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "lakevec/ingest/survey.h"
#include "lakevec/table/columns/columns.h"

namespace lakevec {

// For each column, how it is written if it is text still to be parsed, and otherwise null.
using TextStyles = std::vector<std::shared_ptr<const TextStyle>>;

struct InputColumn {
  std::shared_ptr<arrow::Field> field;
  Column values;
  std::shared_ptr<const TextStyle> style;
};

// What identifies the rows apart from their columns: the levels of a pandas index that have no
// name.
struct RowLabels {
  enum class Kind {
    kNone,
    kBareMatrix,  // There are no levels, and the rows go by their numbers.
    kPositions,   // 0, 1, 2 and so on, which pandas gives to a frame by default.
    kIntegers,    // These may be keys, or only the row numbers that filtering or sorting left.
    kOther,       // Text, dates or several levels, which someone chose.
  };

  // Whether they say more than the order of the rows does.
  bool are_informative() const { return kind >= Kind::kIntegers; }

  Kind kind = Kind::kNone;
  std::vector<InputColumn> levels;
  // If not null, InsertLabels sets it, and the reader then verifies the labels at the input's end.
  std::shared_ptr<bool> used;
};

struct Slice {
  int64_t size() const;
  Slice Part(int64_t begin, int64_t count) const;
  // "row 7", counted from 0, or "line 9".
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
  int64_t first_row = 0;
  bool is_matrix = false;  // Column 0 then holds the vectors, and its name means nothing.
  TextStyles styles;
  RowLabels labels;
  Column lines;
  Column problems;
};

// `count` integers from `first`, `step` apart.
InputColumn CountingColumn(const std::string& name, int64_t first, int64_t step, int64_t count);

}  // namespace lakevec
