// The best candidates so far for each query of a batch, into which indexes and scans offer rows.
// What a list ends up holding does not depend on the order of the offers.
//
// Offers are appended to a list. Every so often it is sorted and cut back, which tightens its
// bound. Threads may use the lists of different queries at once. Threads that share a query must
// hold its Lock for anything but reading its bound.
#pragma once

#include <atomic>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <mutex>
#include <span>
#include <vector>

#include "lakevec/ann/core/candidate.h"
#include "lakevec/base/prefetch.h"

namespace lakevec {

// Makes shortlists count groups of rows instead of rows. A group is as near as its nearest row.
struct RowGroups {
  std::function<uint64_t(uint32_t row)> group_of;  // Must be thread-safe.
  size_t rows_each = 1;                            // The most rows to keep of one group.
};

// How far behind the k-th candidate another may lie, and still be among the k nearest once their
// approximate distances are replaced by exact ones.
struct RerankMargin {
  size_t k = 0;  // Zero for no margin.
  float fixed = 0;
  float per_root = 0;  // For each unit of the square root of the k-th distance.

  float LimitBehind(float kth) const {
    return kth + fixed + per_root * std::sqrt(std::max(kth, 0.0F));
  }
};

class Shortlists {
 public:
  struct Entry {
    Candidate candidate;
    // The least width at which the index that is being searched finds the row. Zero if it came
    // from elsewhere, or has been settled.
    uint32_t found_at = 0;
    bool leads_group = true;  // Without groups, every row leads its own.
  };

  // Removes the entries from `first` on that the query may not return. It is called with many at
  // once, so it suits a test that is too costly to apply to every row. Must be thread-safe.
  using Screen = std::function<void(size_t query, std::vector<Entry>& entries, size_t first)>;

  // A margin lets a list grow to at most this many times its capacity.
  static constexpr size_t kMaxGrowth = 32;

  // Each list keeps its `capacity` nearest rows or, with `groups`, as many groups, without the rows
  // that are farther than the last of those. `capacity` is at least 1, and `groups` must outlive
  // the lists. A row that `screen` removes is as if it had never been offered.
  Shortlists(size_t queries, size_t capacity, const RowGroups* groups = nullptr,
             Screen screen = nullptr);

  // The memory that one list typically takes.
  static size_t BytesPerQuery(size_t capacity) {
    return sizeof(List) + 2 * capacity * sizeof(Entry);
  }

  size_t capacity() const { return capacity_; }
  const RowGroups* groups() const { return groups_; }

  // No candidate with a larger distance can enter the query's list. The bound is always finite, so
  // that distances that overflowed stay out.
  float bound(size_t query) const {
    return lists_[query].bound.load(std::memory_order_relaxed).distance();
  }

  bool has_bound(size_t query) const { return bound(query) < NoBound().distance(); }

  // In a large batch the lists are far out of the CPU's cache. Call the first of these well before
  // offering to a query, and the second just before.
  void PrefetchBound(size_t query) const { Prefetch(&lists_[query], sizeof(List)); }
  void PrefetchEntries(size_t query) const {
    if (const Entry* next = lists_[query].next_entry.load(std::memory_order_relaxed))
      Prefetch(next, 2 * sizeof(Entry));
  }

  [[nodiscard]] std::lock_guard<std::mutex> Lock(size_t query) {
    return std::lock_guard(lists_[query].mutex);
  }

  // A row must not be offered to a query twice.
  void Offer(size_t query, Candidate candidate, uint32_t found_at = 0) {
    List& list = lists_[query];
    if (!(candidate < list.bound.load(std::memory_order_relaxed))) return;
    if (list.entries.empty()) Reserve(list);
    list.entries.push_back({candidate, found_at});
    if (list.entries.size() >= list.prune_at) Prune(list);
    list.next_entry.store(list.entries.data() + list.entries.size(), std::memory_order_relaxed);
  }

  // Offers rows that may have been offered before. One that the list holds keeps the lesser of its
  // two distances, so the bound never loosens.
  void OfferAgain(size_t query, std::vector<Candidate> candidates);

  // From now on, the list also keeps the candidates within `margin`, or a wider one given earlier.
  void Widen(size_t query, RerankMargin margin);
  // The number of rows or groups that lie within the list's margin.
  size_t CountContenders(size_t query);

  // The list so far, nearest first. Valid until it next changes.
  std::span<const Entry> Sorted(size_t query);
  // Empties the list, and returns its candidates, nearest first.
  std::vector<Candidate> Take(size_t query);

  // An index ends its search of a query with one of these, to keep or remove the rows it offered.
  void Settle(size_t query);
  void Withdraw(size_t query);

 private:
  static Candidate NoBound() {
    return {std::numeric_limits<float>::max(), std::numeric_limits<uint32_t>::max()};
  }

  struct alignas(kCacheLine) List {
    std::atomic<Candidate> bound = NoBound();
    std::vector<Entry> entries;
    // Near where the next offer will go. It can be read without the lock.
    std::atomic<const Entry*> next_entry = nullptr;
    uint32_t sorted = 0;  // The entries that the last Prune left. Those after them are new.
    size_t prune_at = 0;  // The number of entries that calls for the next Prune.
    RerankMargin margin;
    std::mutex mutex;
  };

  void Reserve(List& list) const;
  void Prune(List& list) const;
  std::vector<Entry> ThinGroups(std::vector<Entry>& entries) const;
  void CutBack(List& list, std::span<const Entry> leaders) const;

  size_t capacity_;
  const RowGroups* groups_;
  Screen screen_;
  std::vector<List> lists_;
};

}  // namespace lakevec
