// Measures what a new index needs in order to reach each recall, by comparing its answers with
// those of an exact search, on queries like the rows and on harder ones.
#pragma once

#include "lakevec/ann/core/calibration.h"
#include "lakevec/ann/core/index_rows.h"

namespace lakevec {

// `rows` are those that `index` was built from. The result has no baseline: IndexBuilder adds it.
Calibration Calibrate(Context& context, const Index& index, const IndexRows& rows);

}  // namespace lakevec
