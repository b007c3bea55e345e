// The rotation of optimized product quantization (OPQ; Ge, He, Ke and Sun, 2013).
#pragma once

#include <vector>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/base/context.h"

namespace lakevec {

// Row i of the output is `rotation` times row i of `rows`, and does not depend on the other rows,
// even in its rounding. The second form runs in parallel.
void Rotate(Matrix rotation, Matrix rows, float* out);
std::vector<float> Rotate(Context& context, Matrix rotation, Matrix rows);

// Returns an orthogonal matrix that lowers the error of product quantization on `sample`, which
// must be in random order.
std::vector<float> TrainRotation(Context& context, Matrix sample, const PqOptions& options);

}  // namespace lakevec
