// Bounded top-k heaps, one for each query of a batch, into which indexes and scans offer rows. What
// a list ends up holding does not depend on the order of the offers. Threads may use the lists of
// different queries at once; to share a query, they use Fork and Join.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace lakevec {

// A distance and a row in one integer, ordered by distance and then by row.
class Candidate {
 public:
  Candidate() = default;
  Candidate(float distance, uint32_t row) {
    const auto bits = std::bit_cast<uint32_t>(distance);
    key_ = uint64_t{(bits & kSign) != 0 ? ~bits : bits | kSign} << 32 | row;
  }

  float distance() const {
    const auto bits = static_cast<uint32_t>(key_ >> 32);
    return std::bit_cast<float>((bits & kSign) != 0 ? bits ^ kSign : ~bits);
  }
  uint32_t row() const { return static_cast<uint32_t>(key_); }

  bool operator<(Candidate other) const { return key_ < other.key_; }
  bool operator==(const Candidate&) const = default;

 private:
  static constexpr uint32_t kSign = 1U << 31;
  uint64_t key_ = 0;
};

class Shortlists {
 public:
  Shortlists(size_t queries, size_t capacity)
      : capacity_(capacity), heaps_(queries * capacity, Vacancy()) {}

  size_t capacity() const { return capacity_; }

  // No candidate with a larger distance can enter the query's list. The bound is always finite, so
  // that distances that overflowed stay out.
  float bound(size_t query) const { return heaps_[query * capacity_].distance(); }

  // Each list is a full max-heap from the start, so an offer can only replace the root.
  void Offer(size_t query, Candidate candidate) {
    Candidate* heap = &heaps_[query * capacity_];
    if (!(candidate < heap[0])) return;
    size_t hole = 0;
    for (size_t child = 1; child < capacity_; child = 2 * hole + 1) {
      const size_t sibling = std::min(child + 1, capacity_ - 1);
      child += static_cast<size_t>(heap[child] < heap[sibling]);
      if (!(candidate < heap[child])) break;
      heap[hole] = heap[child];
      hole = child;
    }
    heap[hole] = candidate;
  }

  // Returns lists for another thread to fill. Each starts with copies of the worst candidate here,
  // so it accepts only what this list would. Join merges them back, and the copies cannot enter.
  Shortlists Fork() const {
    Shortlists fork = *this;
    for (size_t at = 0; at < heaps_.size(); at += capacity_) {
      std::fill_n(&fork.heaps_[at], capacity_, heaps_[at]);
    }
    return fork;
  }

  void Join(const Shortlists& fork) {
    for (size_t at = 0; at < heaps_.size(); ++at) Offer(at / capacity_, fork.heaps_[at]);
  }

  size_t MemoryBytes() const { return heaps_.size() * sizeof(Candidate); }

  // Closes a list to offers, and returns its candidates in no particular order.
  std::span<Candidate> Close(size_t query) {
    Candidate* heap = heaps_.data() + query * capacity_;
    return {heap, std::remove(heap, heap + capacity_, Vacancy())};
  }

 private:
  static Candidate Vacancy() {
    return {std::numeric_limits<float>::max(), std::numeric_limits<uint32_t>::max()};
  }

  size_t capacity_;  // If zero, the lists can only be closed.
  std::vector<Candidate> heaps_;
};

}  // namespace lakevec
