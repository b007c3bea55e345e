// The lists of an IVF payload, in the form that searches scan. Whatever the file's type, a list is
// decoded and packed when it is first probed, and then cached, so the same kernels scan all four
// types. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "lakevec/ann/core/index.h"
#include "lakevec/ann/ivf/ivf_payload.h"
#include "lakevec/ann/scan/packed_rows.h"
#include "lakevec/ann/scan/quick_rotation.h"
#include "lakevec/ann/scan/signed_rows.h"
#include "lakevec/base/context.h"
#include "lakevec/base/prefetch.h"

namespace lakevec {

struct PackedList {
  std::variant<PackedRows, SignedRows> rows;
  std::vector<uint32_t> ordinals;
  // A copy of ListCache::filled_lists_, held only so that it counts this list as loaded.
  std::shared_ptr<const size_t> loaded_token;

  const RowBlocks& blocks() const {
    return std::visit([](const auto& form) -> auto& { return form.blocks(); }, rows);
  }
  void PrefetchOrdinals() const { Prefetch(ordinals.data(), ordinals.size() * sizeof(uint32_t)); }
  size_t MemoryBytes() const {
    return std::visit([](const auto& form) { return form.MemoryBytes(); }, rows) +
           ordinals.size() * sizeof(uint32_t);
  }
};

// Consecutive queries of a batch, rounded for the lists of one ListCache.
struct ListQueries {
  size_t first;                      // The first one's number in the batch.
  std::unique_ptr<float[]> rotated;  // What `rounded` refers to, if the lists are rotated.
  std::variant<RoundedQueries, SignQueries> rounded;
};

class ListCache {
 public:
  // `payload` must outlive the cache. Its row ids must be below `ordinals`.
  ListCache(const IvfPayload& payload, uint32_t ordinals, ScanCodes codes);

  const IvfPayload& payload() const { return payload_; }
  uint32_t ordinals() const { return ordinals_; }
  ScanCodes codes() const { return codes_; }
  size_t size() const { return lists_.size(); }
  static size_t MemoryBytes(size_t lists) {
    return lists * (sizeof(Cached<PackedList>) + sizeof(void*) + sizeof(float));
  }
  // Prepares queries `begin` to `end` of `batch`, which is in the model's space and must outlive
  // the result.
  ListQueries Round(Context& context, Matrix batch, size_t begin, size_t end) const;

  bool is_loaded(size_t list) const { return lists_[list].is_loaded(); }
  // Whether some non-empty list is not in memory.
  bool LacksLists() const;
  bool MayFetchRemotely() const { return payload_.source().remote() && LacksLists(); }

  // Returns the list, or null if it is not in memory. PrefetchEntry shortens the wait for it.
  std::shared_ptr<const PackedList> Peek(size_t list) const { return lists_[list].Peek(); }
  void PrefetchEntry(size_t list) const;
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
  std::variant<PackedRows, SignedRows> Pack(size_t list, DecodedRows decoded) const;

  const IvfPayload& payload_;
  uint32_t ordinals_;
  ScanCodes codes_;
  std::optional<QuickRotation> rotation_;  // Only signs need one.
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
