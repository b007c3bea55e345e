// Builds an IVF payload in a few sequential passes: sample and train, assign and measure, encode.
// It holds the training sample and about 20 bytes for each row, never all of the vectors.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "lakevec/ann/core/calibration.h"
#include "lakevec/ann/core/index_rows.h"
#include "lakevec/ann/ivf/ivf_index.h"

namespace lakevec {

// An earlier index over many of the same rows, such as that of the largest level in a compaction.
// The build keeps its model, and keeps its rows in their lists, unless the new rows need a very
// different number of lists or fit the model much worse than `baseline`.
struct Predecessor {
  static constexpr uint32_t kGone = std::numeric_limits<uint32_t>::max();

  const IvfIndex* index;
  ModelFit baseline;
  // For each old ordinal, the row's new one, or kGone if the row is not in the new index.
  std::vector<uint32_t> new_ordinals;
};

// What a build learned that is not in the payload, for its Calibration.
struct IvfFindings {
  // The fit that the model had when it was trained. For a reused model it is the predecessor's.
  ModelFit baseline;
  std::vector<uint32_t> irregular_lists;
  std::vector<uint32_t> stray_rows;
};

// Writes the payload for `rows`, which must not be empty. `predecessor` may be null.
IvfFindings BuildIvf(Context& context, const IndexRows& rows, const BuildOptions& options,
                     const Predecessor* predecessor, ByteSink& sink);

}  // namespace lakevec
