#pragma once

#include "lakevec/ann/core/calibration.h"
#include "lakevec/ann/core/index_rows.h"

namespace lakevec {

// Measures `index` against an exact search. The queries are the rows that were held out of its
// training, each leaving itself out.
Calibration Calibrate(Context& context, const Index& index, const IndexRows& rows);

}  // namespace lakevec
