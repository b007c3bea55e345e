// Measures what a new index needs in order to reach each recall, by comparing its answers with
// those of an exact search. The queries are indexed rows that were held out of training, and a
// query does not count as its own neighbour.
#pragma once

#include "lakevec/ann/core/calibration.h"
#include "lakevec/ann/core/index_rows.h"

namespace lakevec {

// `rows` are those that `index` was built from. The result has no baseline: IndexBuilder adds it.
Calibration Calibrate(Context& context, const Index& index, const IndexRows& rows);

}  // namespace lakevec
