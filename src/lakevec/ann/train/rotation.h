// The rotation of optimized product quantization (OPQ; Ge, He, Ke and Sun, 2013).
#pragma once

#include <vector>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/base/context.h"

namespace lakevec {

// out[i] is the square matrix `rotation` times row i. Its bits do not depend on the other rows.
void Rotate(Matrix rotation, Matrix rows, float* out);
std::vector<float> Rotate(Context& context, Matrix rotation, Matrix rows);

// An orthogonal matrix after which `sample`, in random order, loses less to product quantization.
std::vector<float> TrainRotation(Context& context, Matrix sample, const PqOptions& options);

}  // namespace lakevec
