// Vectors that are laid out with one column for each dimension, such as d0, d1 and d2. These
// functions join such columns into one column of vectors.
#pragma once

#include <span>
#include <string>

#include "lakevec/ingest/rows/input_slice.h"
#include "lakevec/ingest/text/column_names.h"

namespace lakevec {

// Whether the columns hold numbers. In a text file, half of them may have other cells too, so that
// a damaged cell is reported when it is read.
bool HoldNumbers(const InputSlice& slice, const NumberedColumns& numbered);

// Replaces the columns with a last column of vectors, called `name`. A row in which every dimension
// is missing gets a null vector.
InputSlice WithVectorColumn(InputSlice slice, const NumberedColumns& numbered,
                            const std::string& name);

// Supplies the vector columns among `fields` that the slice lacks, from numbered columns that are
// not among `fields` themselves. Those must be named after the vector column, or else sound like
// dimensions while only one vector column is lacking.
InputSlice GatherDimensions(const InputSlice& slice, std::span<const Field> fields);

}  // namespace lakevec
