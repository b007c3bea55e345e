// A cast that never changes a value. Arrow's own safe cast is not enough, since it silently rounds
// floats and decimals.
#pragma once

#include "lakevec/columns/columns.h"

namespace lakevec {

// The column as ToResultType(type), or null if that would change a value at any depth. A number
// fits a float if the float prints as that number, as 0.1 does. The elements of an array of floats
// are rounded, as those of a vector are.
Column CastExactly(const Column& given, const DataType& type);

}  // namespace lakevec
