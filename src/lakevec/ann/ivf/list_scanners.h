// The two ways to scan a loaded list, one for each form of ScanCodes. A scanner is the scratch
// space of one thread. list_scan.cc hands it one list after another, and then calls Finish.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "lakevec/ann/ivf/list_scan.h"

namespace lakevec {

// One pass over a list, for consecutive probes of it.
struct ListPass {
  std::shared_ptr<const PackedList> list;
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
  void Finish() {}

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
// Their bytes are seldom in the CPU's cache, so those rows wait while the next floors are computed.
class SignScanner {
 public:
  SignScanner(Context& context, const ListQueries& queries, const IndexSearch& search,
              Shortlists& out);
  SignScanner(const SignScanner&) = delete;
  SignScanner& operator=(const SignScanner&) = delete;

  void Scan(ListPass pass);
  void Finish() { ScoreWaiting(); }

 private:
  // A long list is scanned this many rows at a time, so that its bound can tighten in between.
  static constexpr size_t kStretchRows = 512;
  static constexpr size_t kMaxWaiting = SignedRows::kMaxScored;

  // The scan of one list for one query.
  struct Visit {
    const SignedRows* rows;
    const uint32_t* ordinals;
    ListProbe probe;
    SignedRows::PreparedQuery query;
  };

  void ScanFor(const PackedList& list, ListProbe probe, std::span<const uint8_t>& ahead);
  void ScoreLowestFloors(size_t first, size_t rows);
  void AddPassed(size_t first, size_t rows);
  void AddWaiting(size_t first, std::span<const uint32_t> rows);
  void ScoreWaiting();

  const Kernels& kernels_ = BestKernels();
  Context& context_;
  const SignQueries& queries_;
  size_t first_query_;
  const IndexSearch& search_;
  Shortlists& out_;
  size_t rows_since_check_ = 0;

  // The waiting rows all belong to `visit_`, which is one of `visits_`, and the other is for the
  // next visit. `last_list_` keeps those rows loaded.
  std::array<Visit, 2> visits_{};
  Visit* visit_ = visits_.data();
  std::shared_ptr<const PackedList> last_list_;
  std::array<uint32_t, kMaxWaiting> waiting_;
  std::array<float, kMaxWaiting> waiting_floors_;
  size_t waiting_count_ = 0;

  alignas(kCacheLine) std::array<float, kStretchRows> floors_;
  std::array<uint16_t, kStretchRows / kBlockRows> passed_;
  std::array<uint32_t, kStretchRows + 1> chosen_;
};

}  // namespace lakevec
