// A set of row numbers below a fixed size, one bit each. It keeps a count of its members. Threads
// may share a bitmap only while none changes it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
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

  // Sets the rows in [begin, end).
  void SetRange(size_t begin, size_t end) {
    for (size_t next = 0; begin < end; begin = next) {
      next = std::min(end, begin / 64 * 64 + 64);
      Include(begin / 64, ~uint64_t{0} >> (64 - (next - begin)) << begin % 64);
    }
  }

  // Sets first + row for each row in `other`. All the results must be below size().
  void SetAll(const Bitmap& other, size_t first) {
    for (size_t i = 0; i < other.words_.size(); ++i) {
      const size_t shift = first % 64;
      Include(first / 64 + i, other.words_[i] << shift);
      if (shift != 0) Include(first / 64 + i + 1, other.words_[i] >> (64 - shift));
    }
  }

  // The `size` rows from `first` on, renumbered from 0.
  Bitmap Slice(size_t first, size_t size) const {
    Bitmap slice(size);
    const size_t shift = first % 64;
    for (size_t i = 0, from = first / 64; i < slice.words_.size(); ++i, ++from) {
      uint64_t bits = words_[from] >> shift;
      if (shift != 0 && from + 1 < words_.size()) bits |= words_[from + 1] << (64 - shift);
      if (size - i * 64 < 64) bits &= (uint64_t{1} << size % 64) - 1;
      slice.Include(i, bits);
    }
    return slice;
  }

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
  void Include(size_t word, uint64_t bits) {
    if (bits == 0) return;
    count_ += std::popcount(bits & ~words_[word]);
    words_[word] |= bits;
  }

  std::vector<uint64_t> words_;
  size_t size_ = 0;
  size_t count_ = 0;
};

}  // namespace lakevec
