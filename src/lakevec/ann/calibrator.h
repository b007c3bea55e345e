// Measures what a new index needs in order to reach each recall, by comparing its answers with
// those of an exact search, on queries like the rows and on harder ones.
#pragma once

#include "lakevec/ann/core/calibration.h"
#include "lakevec/ann/core/index_rows.h"

namespace lakevec {

// `rows` are those that `index` was built from. `fit` is that of an IVF model, and becomes the
// baseline.
Calibration Calibrate(Context& context, const Index& index, const IndexRows& rows,
                      std::optional<ModelFit> fit);

}  // namespace lakevec
