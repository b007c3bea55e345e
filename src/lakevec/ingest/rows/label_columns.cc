#include "lakevec/ingest/rows/label_columns.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/ingest/rows/pandas_index.h"
#include "lakevec/search/search.h"
#include "lakevec/table/schema/vector_field.h"

namespace lakevec {

LabelPlacer::LabelPlacer(const Definition& definition, bool keys_only)
    : definition_(definition), keys_only_(keys_only) {
  for (const Field& field : definition.schema.fields) table_names_.push_back(field.name);
}

std::vector<std::string> LabelPlacer::MissingKeyColumns(const InputSlice& slice) const {
  std::vector<std::string> missing = definition_.schema.primary_keys;
  for (const std::string& name : slice.names()) {
    if (const auto column = FindName(table_names_, name))
      std::erase(missing, table_names_[*column]);
  }
  return missing;
}

// The table's column for each level, under one of the names that pandas gives to it. Empty unless
// every level has one that the data does not supply.
std::vector<std::string> LabelPlacer::ColumnsNamedAfterLabels(const InputSlice& slice) const {
  // Row numbers must not overwrite a column of values that happens to be called "index".
  const std::vector<std::string>& allowed =
      slice.labels.kind == RowLabels::Kind::kOther ? table_names_ : definition_.schema.primary_keys;
  std::vector<std::string> columns;
  for (const std::string& usual : slice.LabelNames()) {
    const size_t level = columns.size();
    const std::array names = {usual, UnnamedLevelName(level), fmt::format("Unnamed: {}", level)};
    const auto found = std::ranges::find_first_of(allowed, names);
    if (found == allowed.end() || FindName(slice.names(), *found)) return {};
    columns.push_back(*found);
  }
  return columns;
}

InputSlice LabelPlacer::Place(InputSlice slice, int64_t before) {
  using Kind = RowLabels::Kind;
  const Kind kind = slice.labels.kind;
  if (slice.is_matrix) {
    Require(!keys_only_ || kind != Kind::kBareMatrix,
            "expected named key columns, but found a matrix");
    InputColumn vectors = slice.Remove(0);
    vectors.field = vectors.field->WithName(table_names_[ResolveVectorField(definition_).column]);
    slice.Insert(0, vectors);
    seen_matrix_labels_ |= slice.labels.are_informative();
  }
  if (kind == Kind::kNone) return slice;

  const std::vector<std::string> missing = MissingKeyColumns(slice);
  const std::string key = Join(definition_.schema.primary_keys);
  const bool numbered = kind == Kind::kBareMatrix ||
                        (slice.is_matrix && kind == Kind::kPositions && !seen_matrix_labels_);
  if (numbered && !missing.empty()) {
    const Field& field = definition_.stored[definition_.schema.IndexOf(missing[0])];
    Require(missing.size() == 1 && field.type.is_integer(),
            "a bare matrix has only row numbers for keys, but the table's key is ({})", key);
    slice.Insert(1, CountingColumn(field.name, before + slice.first_row, 1, slice.size()));
    return slice;
  }

  std::vector<std::string> columns = ColumnsNamedAfterLabels(slice);
  // A matrix has no other place for its keys. In a frame that lacks its key column, integers may
  // well be row numbers, and taking them for keys would change the wrong rows.
  const bool are_keys = slice.is_matrix || kind == Kind::kOther;
  if (columns.empty() && are_keys && missing.size() == slice.labels.levels.size())
    columns = missing;
  if (!columns.empty()) {
    slice.InsertLabels(slice.batch->num_columns(), columns);
  } else if (!missing.empty()) {
    Fail(Errc::kInvalidArgument,
         "the data lacks the key column '{0}'; if its unnamed index holds that key, name the "
         "index, as with rename_axis('{0}')",
         missing[0]);
  } else {
    Require(kind != Kind::kOther || keys_only_ || slice.size() == 0 || slice.LabelsRepeatColumns(),
            "the rows have labels in an unnamed index, which the table has no column for; name the "
            "index after a column, or leave it out, as with reset_index(drop=True) or index=False");
  }
  return slice;
}

}  // namespace lakevec
