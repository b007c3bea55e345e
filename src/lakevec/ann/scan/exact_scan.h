// Brute-force search: compares a batch of queries with every row, in parallel. A large batch first
// rules rows out in int8, with a margin that no rounding error can exceed, and scores the remaining
// rows in float32. The answer is therefore that of a float32 scan, bit for bit.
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
  // The row number under which each vector is offered to the shortlists.
  std::vector<uint32_t> numbers;
  std::vector<std::shared_ptr<const void>> pins;  // Whatever keeps the vectors alive.
};

// The rows to scan. They lie at positions from 0 to `positions` - 1, but a position may have no
// row, for example because it is deleted or filtered out.
struct ScanSource {
  size_t positions;
  // An estimate of the number of rows, for dividing the work. Zero skips the scan.
  size_t rows;
  // Appends at most `limit` rows from the positions [begin, end) to `out`, and returns the position
  // to continue from. Must be thread-safe.
  std::function<size_t(size_t begin, size_t end, size_t limit, GatheredRows& out)> gather;
};

// Offers each row to each query's list in `out`. Rows with unusable elements, which another engine
// may have stored, are skipped. For cosine the queries must be normalized.
void ScanExactly(Context& context, Metric metric, Matrix queries, const ScanSource& source,
                 Shortlists& out);

}  // namespace lakevec
