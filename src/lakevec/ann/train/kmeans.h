#pragma once

#include <vector>

#include "lakevec/ann/core/metric.h"
#include "lakevec/base/context.h"

namespace lakevec {

// Mini-batch k-means under L2. Returns `count` centroids, row-major. The points must be in random
// order, since the first ones are the seeds, and at least `count` in number. The result does not
// depend on the number of threads.
std::vector<float> TrainKMeans(Context& context, Matrix points, size_t count);

}  // namespace lakevec
