// A set of row numbers below a fixed size, one bit each. It keeps a count of its members. Threads
// may share a bitmap only while none changes it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace lakevec {

class Bitmap {
 public:
  Bitmap() = default;
  explicit Bitmap(size_t size) : words_((size + 63) / 64), size_(size) {}

  size_t size() const { return size_; }
  size_t count() const { return count_; }
  size_t MemoryBytes() const { return words_.size() * sizeof(uint64_t); }

  bool Test(size_t row) const { return (words_[row / 64] >> (row % 64) & 1) != 0; }

  void Set(size_t row) {
    count_ += Test(row) ? 0 : 1;
    words_[row / 64] |= uint64_t{1} << (row % 64);
  }

  void Clear(size_t row) {
    count_ -= Test(row) ? 1 : 0;
    words_[row / 64] &= ~(uint64_t{1} << (row % 64));
  }

  void SetEach(std::span<const uint32_t> rows);
  void ClearEach(std::span<const uint32_t> rows);
  // Sets the rows in [begin, end).
  void SetRange(size_t begin, size_t end);
  // Sets first + row for each row in `other`. All the results must be below size().
  void SetAll(const Bitmap& other, size_t first = 0);
  // For these two, `other` must have the same size.
  void IntersectWith(const Bitmap& other);
  void Subtract(const Bitmap& other);

  // The `size` rows from `first` on, renumbered from 0.
  Bitmap Slice(size_t first, size_t size) const;

  void Invert() {
    for (uint64_t& word : words_) word = ~word;
    if (size_ % 64 != 0) words_.back() &= (uint64_t{1} << size_ % 64) - 1;
    count_ = size_ - count_;
  }

  // The first row from `row` on that is not a member. At least size() if there is none.
  size_t NextAbsent(size_t row) const {
    for (; row < size_; row = row / 64 * 64 + 64) {
      if (const uint64_t absent = ~words_[row / 64] >> row % 64) {
        return row + std::countr_zero(absent);
      }
    }
    return row;
  }

  // The first member in [row, end). At least `end` if there is none.
  size_t NextPresent(size_t row, size_t end) const {
    for (; row < end; row = row / 64 * 64 + 64) {
      if (const uint64_t present = words_[row / 64] >> row % 64)
        return row + std::countr_zero(present);
    }
    return row;
  }

  // Calls visit(row) for each member, ascending.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (uint64_t word = words_[i]; word != 0; word &= word - 1) {
        visit(i * 64 + std::countr_zero(word));
      }
    }
  }

  bool operator==(const Bitmap&) const = default;

 private:
  // Returns the number of bits that are new, which the caller must add to the count.
  size_t Include(size_t word, uint64_t bits);
  template <typename Combine>
  void CombineWith(const Bitmap& other, Combine combine);

  std::vector<uint64_t> words_;
  size_t size_ = 0;
  size_t count_ = 0;
};

}  // namespace lakevec
