// Chooses a column's Arrow type for a stream, which must declare its types before its first row.
#pragma once

#include "lakevec/table/version/version.h"

namespace lakevec {

// The type that can hold `column` for all rows that pass `filter`, which may be null. For wide
// timestamps (timestamps.h) it reads the values to choose a unit, unless statistics show that they
// fit nanoseconds.
std::shared_ptr<arrow::DataType> StreamType(Context& context, const Version& version, size_t column,
                                            const Filter* filter);

}  // namespace lakevec
