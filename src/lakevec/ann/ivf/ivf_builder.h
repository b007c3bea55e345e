// Builds an IVF payload in a few sequential passes: sample and train, assign, measure, encode.
// It holds the training sample and about 20 bytes for each row, never all of the vectors.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "lakevec/ann/core/calibration.h"
#include "lakevec/ann/core/index_rows.h"
#include "lakevec/ann/ivf/ivf_index.h"

namespace lakevec {

// An earlier index over many of the same rows. Its model is kept, and its rows stay in their
// lists, unless the rows have outgrown it or drifted away from it.
struct Predecessor {
  static constexpr uint32_t kGone = std::numeric_limits<uint32_t>::max();

  const IvfIndex* index;
  ModelFit baseline;
  std::vector<uint32_t> new_ordinals;  // By old ordinal; kGone for a row that is left behind.
};

// Writes a payload of at least one row. Returns the fit of its model when that was trained.
ModelFit BuildIvf(Context& context, const IndexRows& rows, const BuildOptions& options,
                  const Predecessor* predecessor, ByteSink& sink);

}  // namespace lakevec
