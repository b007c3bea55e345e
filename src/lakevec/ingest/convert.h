// Converts one column of an InputSlice to the type of a table's column, whether it arrives typed or
// as text, and finds the vectors among a slice's columns.
#pragma once

#include <optional>

#include "lakevec/ingest/rows/input.h"
#include "lakevec/ingest/text/column_names.h"

namespace lakevec {

enum class ColumnRole {
  kValue,
  kKey,
  kTypedKey,  // A key that was typed on a command line, and so is text whatever its type.
};

// Never changes a value, except that the elements of vectors and arrays are rounded to float32.
// Typed data is not converted between text and numbers, though a vector may be given as text, and a
// UUID as text or bytes. NaN is null, except in a column of floats. Throws BadRow for a fault in
// one row.
Column ConvertColumn(const InputSlice& slice, int column, const Field& field,
                     ColumnRole role = ColumnRole::kValue);

Column NansAsNulls(const Column& floats);

// Whether a column holds lists of numbers, as such or as text.
VectorElements VectorElementsOf(const InputSlice& slice, int column);

// The column called `name`, or else the only one that holds vectors.
int FindVectorColumn(const InputSlice& slice, const std::string& name);

// The numbered columns whose prefix is `name`, unless a column has that name itself.
std::optional<NumberedColumns> FindNamedDimensions(const InputSlice& slice,
                                                   const std::string& name);

// The numbered columns that are the dimensions of queries, if no column holds those whole. They are
// named after `name`, or else sound like dimensions. Where there is a choice, there must be `dim`
// of them. Throws if that still leaves several sets.
std::optional<NumberedColumns> FindQueryDimensions(const InputSlice& slice, const std::string& name,
                                                   size_t dim);

// The most common length among the column's first vectors. Empty if the type has no fixed length
// and there is no vector. Throws if the column holds something else.
std::optional<int64_t> VectorLength(const InputSlice& slice, int column);

}  // namespace lakevec
