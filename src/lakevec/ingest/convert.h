// One column of a user's data to a type of the table's. Failures name the column and the row,
// counting from `first_row`.
#pragma once

#include <optional>

#include "lakevec/table/columns.h"

namespace lakevec {

// Never changes a value, except that the elements of vectors and arrays round to float32. Text
// stays text and numbers stay numbers, unless `parse_text` is set, as it is for typed keys.
Column ConvertColumn(const Column& column, const Field& field, int64_t first_row,
                     bool parse_text = false);

// Whether a column is lists of numbers, or with `floats_only`, of floating-point numbers.
bool HoldsVectors(const arrow::DataType& type, bool floats_only = false);

// The column called `name`, or else the only one that holds vectors.
int FindVectorColumn(const arrow::Schema& schema, const std::string& name);

// The length of such a column's first vector. Empty if its type does not say and it has none.
std::optional<int64_t> FirstVectorLength(const Column& column);

}  // namespace lakevec
