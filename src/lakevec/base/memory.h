// One memory limit, shared by work in progress and by the cache.
//
// Work takes a Reservation for its large buffers. The cache gets what is left, and has no keys:
// whoever owns a thing, such as a file, embeds a Cached<T> for each value derived from it. A hit
// therefore costs no look-up, and entries go when their owner does. All of it is thread-safe.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "lakevec/base/memory_shares.h"

namespace lakevec {

class CacheSlot;

// Tracks reserved and cached bytes against the limit. It must outlive the reservations and cached
// values that are charged to it.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t limit) : limit_(limit) {}

  size_t limit() const { return limit_; }
  void set_limit(size_t limit);
  size_t cached_bytes() const;
  size_t ShareFor(MemoryShare share) const { return limit() / share.divisor; }
  // The most bytes that one step may read before it needs them.
  size_t lookahead() const { return std::min<size_t>(ShareFor(share::kReadAhead), 256 << 20); }
  // The size at which a batch of decoded rows ends.
  size_t batch_bytes() const { return std::min<size_t>(ShareFor(share::kRowBatch), 64 << 20); }
  // Whether the cache could take twice lookahead() more bytes without evicting.
  bool has_room() const;

 private:
  friend class CacheSlot;
  friend class Reservation;
  using Evicted = std::vector<std::shared_ptr<const void>>;

  // Moves values into `evicted` until the cache fits. The caller holds `mutex_`, and must destroy
  // `evicted` only after unlocking: a value may own CacheSlots, whose destructors take `mutex_`.
  void EvictToFit(Evicted& evicted);

  std::atomic<size_t> limit_;
  mutable std::mutex mutex_;  // Guards all below.
  size_t reserved_ = 0;
  size_t cached_ = 0;
  // The eviction queue, oldest first. A slot that was used since it was last examined moves to the
  // back instead of being evicted (the second-chance policy).
  std::list<CacheSlot*> filled_;
};

// Holds part of the budget until it is destroyed.
class Reservation {
 public:
  // Evicts to make room. If that is not enough, throws kOutOfMemory, naming `purpose`.
  Reservation(MemoryBudget& budget, size_t bytes, std::string_view purpose);
  ~Reservation();
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

 private:
  MemoryBudget& budget_;
  size_t bytes_;
};

// The untyped part of Cached<T>.
class CacheSlot {
 public:
  CacheSlot() = default;
  ~CacheSlot();
  CacheSlot(const CacheSlot&) = delete;
  CacheSlot& operator=(const CacheSlot&) = delete;

  bool filled() const { return filled_.load(std::memory_order_relaxed); }
  std::shared_ptr<const void> Peek();
  void Fill(MemoryBudget& budget, std::shared_ptr<const void> value, size_t bytes);

 private:
  friend class MemoryBudget;

  std::mutex mutex_;  // Guards `value_`. Taken after the budget's.
  std::shared_ptr<const void> value_;
  std::atomic<bool> filled_ = false;  // Whether there is a value, for those who lack the lock.
  std::atomic<bool> used_ = false;
  MemoryBudget* budget_ = nullptr;
  size_t bytes_ = 0;                       // Zero if empty. Guarded by the budget's lock.
  std::list<CacheSlot*>::iterator place_;  // In `filled_`. Guarded by the budget's lock.
};

// A value that is loaded on first use and may be evicted. T has `size_t MemoryBytes() const`.
template <typename T>
class Cached {
 public:
  bool is_loaded() const { return slot_.filled(); }
  // Returns the value, or null if it is not loaded.
  std::shared_ptr<const T> Peek() const { return std::static_pointer_cast<const T>(slot_.Peek()); }

  // `load` returns a std::shared_ptr to a T. Threads that miss together share one call of it.
  template <typename Loader>
  std::shared_ptr<const T> Get(MemoryBudget& budget, Loader load) const {
    if (auto value = Peek()) return value;
    const std::lock_guard lock(loading_);
    if (auto value = Peek()) return value;
    std::shared_ptr<const T> value = load();
    slot_.Fill(budget, value, sizeof(T) + value->MemoryBytes());
    return value;
  }

 private:
  mutable std::mutex loading_;
  mutable CacheSlot slot_;
};

}  // namespace lakevec
