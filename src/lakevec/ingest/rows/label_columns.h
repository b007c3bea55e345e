// Decides what a write does with the row labels of its input, which are an unnamed pandas index or
// the row numbers of a matrix. They fill a column of the table, are dropped, or cause an error.
#pragma once

#include "lakevec/ingest/rows/input_slice.h"
#include "lakevec/table/schema/definition.h"

namespace lakevec {

// Use one placer for all slices of a write, in order.
class LabelPlacer {
 public:
  // With `keys_only`, the input only names rows, so labels that are not keys can be passed over.
  LabelPlacer(const Definition& definition, bool keys_only);

  // Returns `slice` with its labels, and a matrix's vectors, as columns under the table's names.
  // Labels that may be mere row numbers are dropped if the data has the key. Throws if others have
  // no place. `before` counts the rows of the earlier inputs.
  InputSlice Place(InputSlice slice, int64_t before);

 private:
  std::vector<std::string> MissingKeyColumns(const InputSlice& slice) const;
  std::vector<std::string> ColumnsNamedAfterLabels(const InputSlice& slice) const;

  const Definition& definition_;
  bool keys_only_;
  std::vector<std::string> table_names_;
  // Once one matrix has had labels of its own, the 0, 1, 2 of a later one are labels too.
  bool seen_matrix_labels_ = false;
};

}  // namespace lakevec
