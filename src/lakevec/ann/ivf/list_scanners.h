// The two ways to scan a loaded list, one for each form of ScanCodes. A scanner is the scratch
// space of one thread. list_scan.cc hands it one list after another, and keeps those lists loaded
// until it has called Flush.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "lakevec/ann/ivf/list_scan.h"
#include "lakevec/ann/ivf/scoring_queue.h"

namespace lakevec {

// One pass over a list, for consecutive probes of it.
struct ListPass {
  const PackedList* list;
  std::span<const ListProbe> probes;
  std::span<const ListProbe> later_probes;  // This and `next_list` are only for prefetching.
  const PackedList* next_list;              // May be null.

  std::span<const uint8_t> next_bytes() const {
    return next_list != nullptr ? next_list->blocks().bytes() : std::span<const uint8_t>();
  }
};

// Scores every row by its bytes, for several queries at once.
class ByteScanner {
 public:
  ByteScanner(Context& context, const ListQueries& queries, const IndexSearch& search,
              Shortlists& out);

  void Scan(const ListPass& pass);
  void Flush() {}

 private:
  void PrefetchQuery(uint32_t query, const PackedRows& rows) const;
  void ScanTiles(const PackedList& list, std::span<const ListProbe> probes);
  bool HasLiveRow(const PackedList& list, size_t first) const;
  void Offer(ListProbe probe, uint64_t rows, const float* scores, const uint32_t* ordinals);
  uint64_t BestRows(const float* scores, size_t count) const;

  Context& context_;
  const RoundedQueries& queries_;
  size_t first_query_;
  const IndexSearch& search_;
  Shortlists& out_;
  QueryTile tile_;
  std::span<const uint8_t> ahead_;  // What is left to prefetch of the next list.
  size_t ahead_per_block_ = 0;      // Its lines that go with each block of the present one.
  alignas(kCacheLine) std::array<float, kTileQueries * kTileRows> scores_;
};

// Finds every row's floor from its signs, and scores only the rows that could enter a shortlist.
//
// Until a query has a bound, every row could enter. So the floors of its first few lists are
// gathered, and the lowest are scored first. That *seeds* a bound which is close to the final one.
class SignScanner {
 public:
  SignScanner(Context& context, const ListQueries& queries, const IndexSearch& search,
              Shortlists& out);

  void Scan(const ListPass& pass);
  void Flush();

 private:
  // A long list is scanned this many rows at a time, so that its bound can tighten in between.
  static constexpr size_t kStretchRows = 512;
  // The most rows, and stretches, whose floors are gathered.
  static constexpr size_t kSeedRows = 2048;
  static constexpr size_t kSeedStretches = 24;
  static_assert(kSignQueries * kStretchRows <= kSeedRows);

  // Consecutive rows of a list, with their floors for one query.
  struct Stretch {
    ListVisit visit;
    size_t first_row;
    std::span<float> floors;
  };

  bool CanGather(ListProbe probe, const RowBlocks& blocks, size_t first_row) const;
  void Gather(const PackedList& list, ListProbe probe);
  void Seed();
  float SeedLimit() const;
  void QueueGatheredWithin(float limit);

  void ScanWithBounds(const PackedList& list, std::span<const ListProbe> probes);
  void QueuePassed(size_t first_row, size_t count);

  void Prepare(const PackedList& list, std::span<const ListProbe> probes);
  void PrefetchQueries(std::span<const ListProbe> next, uint32_t present_query) const;
  Tile TakeTile(const RowBlocks& blocks, size_t first_row);

  const Kernels& kernels_ = BestKernels();
  Context& context_;
  const SignQueries& queries_;
  size_t first_query_;
  const IndexSearch& search_;
  Shortlists& out_;
  ScoringQueue queue_;
  std::span<const uint8_t> ahead_;  // What is left to prefetch of the next list.
  size_t rows_since_check_ = 0;

  // The queries of the present pass over a list.
  SignedRows::PreparedQueries prepared_;
  std::array<ListVisit, kSignQueries> visits_;

  // The gathered stretches are all for one query, and their floors lie at the start of `floors_`.
  std::array<Stretch, kSeedStretches> gathered_;
  size_t gathered_count_ = 0;
  size_t gathered_rows_ = 0;

  alignas(kCacheLine) std::array<float, kSeedRows> floors_;
  std::array<PassedRows, kSignQueries * kStretchRows / kBlockRows> passed_;
};

}  // namespace lakevec
