#include "lakevec/ann/ivf/scoring_queue.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace lakevec {

void ScoringQueue::ScoreOlderBatch() {
  filling_ = 1 - filling_;
  Batch& batch = batches_[filling_];
  const size_t count = std::exchange(batch.size, 0);
  if (count == 0) return;
  std::array<int32_t, kBatchRows> dots;
  kernels_.dot_wide_codes(batch.queries.data(), batch.bytes.data(), count, dim_, dots.data());
  std::array<float, kBatchRows> scores;
  uint32_t within = 0;
  for (size_t i = 0; i < count; ++i) {
    const WaitingRow& row = batch.rows[i];
    scores[i] = std::max(row.floor, row.scale->Distance(dots[i], row.weight, row.offset));
    within |= uint32_t{scores[i] <= out_.bound(row.query)} << i;
  }
  while (within != 0) {
    const uint32_t query = batch.rows[std::countr_zero(within)].query;
    const auto lock = out_.Lock(query);
    for (; within != 0 && batch.rows[std::countr_zero(within)].query == query;
         within &= within - 1) {
      const int i = std::countr_zero(within);
      out_.Offer(query, {scores[i], search_.first_row + *batch.rows[i].ordinal},
                 batch.rows[i].rank);
    }
  }
}

}  // namespace lakevec
