// Mini-batch k-means under L2, which trains the centroids of an IVF index.
#pragma once

#include <vector>

#include "lakevec/ann/core/metric.h"
#include "lakevec/base/context.h"

namespace lakevec {

// Returns `count` centroids, row-major. There must be at least `count` points, in random order,
// since the first ones are the seeds. The result does not depend on the number of threads.
std::vector<float> TrainKMeans(Context& context, Matrix points, size_t count);

}  // namespace lakevec
