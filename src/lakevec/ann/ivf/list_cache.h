// The lists of an IVF payload, in the form that searches scan. Whatever the file's type, a list is
// decoded and packed into tiles when it is first probed, and then cached, so one kernel scans
// all four types. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "lakevec/ann/core/index.h"
#include "lakevec/ann/ivf/ivf_payload.h"
#include "lakevec/ann/scan/packed_rows.h"
#include "lakevec/ann/scan/quick_rotation.h"
#include "lakevec/base/context.h"
#include "lakevec/base/prefetch.h"

namespace lakevec {

struct PackedList {
  PackedRows rows;
  std::vector<uint32_t> ordinals;
  // A copy of ListCache::filled_lists_, held only so that it counts this list as loaded.
  std::shared_ptr<const size_t> loaded_token;

  size_t MemoryBytes() const { return rows.MemoryBytes() + ordinals.size() * sizeof(uint32_t); }
};

class ListCache {
 public:
  // `payload` must outlive the cache. Its row ids must be below `ordinals`.
  ListCache(const IvfPayload& payload, uint32_t ordinals, ScanCodes codes);

  const IvfPayload& payload() const { return payload_; }
  uint32_t ordinals() const { return ordinals_; }
  size_t size() const { return lists_.size(); }
  static size_t MemoryBytes(size_t lists) {
    return lists * (sizeof(Cached<PackedList>) + sizeof(void*) + sizeof(float));
  }
  // The mean size of a loaded list's codes.
  size_t mean_list_bytes() const {
    return payload_.rows() * origin_.size() * codes_.bits / 8 / size();
  }
  // Prepares queries in the model's space for scoring the lists. `queries` and `scratch` must
  // outlive the result.
  RoundedQueries Round(Context& context, Matrix queries, std::unique_ptr<float[]>& scratch) const;

  bool is_loaded(size_t list) const { return lists_[list].is_loaded(); }
  // Whether some non-empty list is not in memory.
  bool LacksLists() const;
  bool MayFetchRemotely() const { return payload_.source().remote() && LacksLists(); }

  // Returns the list, or null if it is not in memory. PrefetchEntry shortens the wait for it.
  std::shared_ptr<const PackedList> Peek(size_t list) const { return lists_[list].Peek(); }
  void PrefetchEntry(size_t list) const {
    Prefetch(&lists_[list], sizeof(Cached<PackedList>));
    if (const PackedList* last = last_addresses_[list].load(std::memory_order_relaxed))
      Prefetch(last, sizeof(PackedList));
  }
  // Returns a non-empty list from the cache, or loads it. `bytes` is its stored form, if the caller
  // has already read it.
  std::shared_ptr<const PackedList> Get(Context& context, size_t list,
                                        const Blob* bytes = nullptr) const;
  // Loads a prefix of `lists` in one batch of reads, as long as the memory lookahead allows.
  // Returns the length of that prefix.
  size_t Load(Context& context, std::span<const uint32_t> lists) const;

  // The mean squared distance from the list's decoded rows to its centroid, or zero if it is empty.
  // It is measured when the list is first loaded, and outlasts eviction.
  float Spread(Context& context, size_t list) const;

 private:
  PackedRows Pack(size_t list, DecodedRows decoded) const;

  const IvfPayload& payload_;
  uint32_t ordinals_;
  ScanCodes codes_;
  std::optional<QuickRotation> rotation_;  // Only narrow codes need one.
  std::vector<float> origin_;              // What queries are rounded around, after the rotation.
  std::vector<Cached<PackedList>> lists_;
  // Where each list was last loaded to. It may be gone from there, so this is only for prefetching.
  mutable std::vector<std::atomic<const PackedList*>> last_addresses_;
  mutable std::vector<std::atomic<float>> spreads_;  // Negative until measured.
  // The number of non-empty lists. Each loaded list holds a copy of this pointer, so LacksLists can
  // compare use_count() with the number instead of checking every list.
  std::shared_ptr<const size_t> filled_lists_;
};

}  // namespace lakevec
