// Arrow can hold the same values in several ways: as categories, as runs, as views of lists, or
// under an extension type. These functions take that wrapping off the outermost level of a column.
#pragma once

#include "lakevec/columns/columns.h"

namespace lakevec {

// The type of the values under their encoding.
const arrow::DataType& DecodedType(const arrow::DataType& type);

// The column as plain values. Views of lists become lists, but views of text may stay.
Column Decoded(const Column& column);

}  // namespace lakevec
