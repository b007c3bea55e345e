// Compares queries with every row. A large batch first rules rows out in int8, with a margin that
// no rounding can exceed, so the answer is that of float32 bit for bit.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "lakevec/ann/core/metric.h"
#include "lakevec/ann/core/shortlists.h"
#include "lakevec/base/context.h"

namespace lakevec {

struct GatheredRows {
  std::vector<RawVector> vectors;
  std::vector<uint32_t> numbers;                  // What each is offered as.
  std::vector<std::shared_ptr<const void>> pins;  // Whatever keeps the vectors alive.
};

// Rows at some of the positions from 0 on.
struct ScanSource {
  size_t positions;
  size_t rows;  // An estimate.
  // Adds up to `limit` rows from [begin, end), and returns the position to go on from. Thread-safe.
  std::function<size_t(size_t begin, size_t end, size_t limit, GatheredRows& out)> gather;
};

// Offers all rows but those with unusable elements, which another engine may have stored. For
// cosine the queries must be normalized.
void ScanExactly(Context& context, Metric metric, Matrix queries, const ScanSource& source,
                 Shortlists& out);

}  // namespace lakevec
