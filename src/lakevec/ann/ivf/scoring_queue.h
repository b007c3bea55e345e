// The rows that their signs could not rule out, on their way to being scored by their bytes and
// offered to a shortlist. Those bytes are seldom in the CPU's cache. So a row is prefetched as it
// joins the queue, and waits there while its scanner goes on to other lists and queries.
#pragma once

#include <array>
#include <cstdint>

#include "lakevec/ann/ivf/list_scan.h"
#include "lakevec/base/prefetch.h"

namespace lakevec {

// The scan of one list for one query.
struct ListVisit {
  const SignedRows* rows;
  const uint32_t* ordinals;
  ListProbe probe;
  // These three are from SignedRows::PreparedQueries.
  const int16_t* codes;
  float weight;
  float offset;
};

// For one thread. A row's list and its query's codes must stay in memory until the next Flush.
class ScoringQueue {
 public:
  ScoringQueue(size_t dim, const IndexSearch& search, Shortlists& out)
      : dim_(dim), search_(search), out_(out) {}

  // Skips a row that is excluded, or whose floor is beyond its query's bound by now.
  void Add(const ListVisit& visit, size_t row, float floor) {
    const uint32_t* const ordinal = &visit.ordinals[row];
    if (floor > out_.bound(visit.probe.query)) return;
    if (search_.excluded != nullptr && search_.excluded->Test(*ordinal)) return;
    const int8_t* const bytes = visit.rows->bytes(row);
    const SignedRows::Scale* const scale = &visit.rows->scale(row);
    Prefetch(bytes, dim_);
    PrefetchLine(scale);

    Batch& batch = batches_[filling_];
    batch.queries[batch.size] = visit.codes;
    batch.bytes[batch.size] = bytes;
    batch.rows[batch.size] = {scale, ordinal,      visit.probe.query, visit.probe.rank,
                              floor, visit.weight, visit.offset};
    if (++batch.size == kBatchRows) ScoreOlderBatch();
  }

  // Scores and offers all rows that are waiting.
  void Flush() {
    ScoreOlderBatch();
    ScoreOlderBatch();
  }

 private:
  static constexpr size_t kBatchRows = 16;

  struct WaitingRow {
    const SignedRows::Scale* scale;
    const uint32_t* ordinal;
    uint32_t query;
    uint32_t rank;
    float floor;
    float weight;
    float offset;
  };

  struct Batch {
    size_t size = 0;
    std::array<const int16_t*, kBatchRows> queries;
    std::array<const int8_t*, kBatchRows> bytes;
    std::array<WaitingRow, kBatchRows> rows;
  };

  // Empties the batch that is not being filled, and fills that one next.
  void ScoreOlderBatch();

  const Kernels& kernels_ = BestKernels();
  size_t dim_;
  const IndexSearch& search_;
  Shortlists& out_;
  std::array<Batch, 2> batches_;
  size_t filling_ = 0;
};

}  // namespace lakevec
