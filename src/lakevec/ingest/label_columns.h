// Which of a table's columns the row labels of a write's input supply.
#pragma once

#include "lakevec/ingest/slice.h"
#include "lakevec/table/schema/definition.h"

namespace lakevec {

// For the slices of one write, in their order.
class LabelPlacer {
 public:
  // With `keys_only`, the input only names rows, so labels that are not keys can be passed over.
  LabelPlacer(const Definition& definition, bool keys_only);

  // Returns `slice` with its labels, and a matrix's vectors, as columns under the table's names.
  // Labels that may be mere row numbers are dropped if the data has the key. Throws if others have
  // no place. `before` counts the rows of the earlier inputs.
  Slice Place(Slice slice, int64_t before);

 private:
  std::vector<std::string> MissingKeyColumns(const Slice& slice) const;
  std::vector<std::string> ColumnsNamedAfterLabels(const Slice& slice) const;

  const Definition& definition_;
  bool keys_only_;
  std::vector<std::string> table_names_;
  // Once one matrix has had labels of its own, the 0, 1, 2 of a later one are labels too.
  bool seen_matrix_labels_ = false;
};

}  // namespace lakevec
