// Schema evolution: reads a column that was written under an older schema as its current type.
#pragma once

#include "lakevec/columns/columns.h"

namespace lakevec {

// Turns a column that a file reader produced for type `stored` into the engine's form of `wanted`,
// the type that the column has now. Casts follow Java's; one that lakevec cannot reproduce exactly
// throws kUnsupported. The fields of a row are matched by id.
Column Evolve(const Column& column, const DataType& stored, const DataType& wanted);

}  // namespace lakevec
