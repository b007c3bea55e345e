#pragma once

#include "lakevec/table/version/version.h"

namespace lakevec {

// The type of a column in a stream of any of the rows that pass `filter`, which may be null. A
// stream must declare its types first, so this looks ahead at wide timestamps (timestamps.h),
// unless statistics show that they fit nanoseconds.
std::shared_ptr<arrow::DataType> StreamType(Context& context, const Version& version, size_t column,
                                            const Filter* filter);

}  // namespace lakevec
