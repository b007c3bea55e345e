// The operations on whole bitmaps. On x86 this file alone is compiled for the POPCNT instruction.
#include "lakevec/base/bitmap.h"

namespace lakevec {

template <typename Combine>
void Bitmap::CombineWith(const Bitmap& other, Combine combine) {
  size_t count = 0;
  for (size_t i = 0; i < words_.size(); ++i) {
    words_[i] = combine(words_[i], other.words_[i]);
    count += std::popcount(words_[i]);
  }
  count_ = count;
}

void Bitmap::IntersectWith(const Bitmap& other) {
  CombineWith(other, [](uint64_t own, uint64_t bits) { return own & bits; });
}

void Bitmap::Subtract(const Bitmap& other) {
  CombineWith(other, [](uint64_t own, uint64_t bits) { return own & ~bits; });
}

void Bitmap::SetEach(std::span<const uint32_t> rows) {
  size_t added = 0;
  for (const uint32_t row : rows) {
    added += Test(row) ? 0 : 1;
    words_[row / 64] |= uint64_t{1} << (row % 64);
  }
  count_ += added;
}

void Bitmap::ClearEach(std::span<const uint32_t> rows) {
  size_t removed = 0;
  for (const uint32_t row : rows) {
    removed += Test(row) ? 1 : 0;
    words_[row / 64] &= ~(uint64_t{1} << (row % 64));
  }
  count_ -= removed;
}

size_t Bitmap::Include(size_t word, uint64_t bits) {
  const size_t added = std::popcount(bits & ~words_[word]);
  words_[word] |= bits;
  return added;
}

void Bitmap::SetRange(size_t begin, size_t end) {
  size_t added = 0;
  for (size_t next = 0; begin < end; begin = next) {
    next = std::min(end, begin / 64 * 64 + 64);
    added += Include(begin / 64, ~uint64_t{0} >> (64 - (next - begin)) << begin % 64);
  }
  count_ += added;
}

void Bitmap::SetAll(const Bitmap& other, size_t first) {
  const size_t shift = first % 64;
  size_t added = 0;
  uint64_t carried = 0;  // The bits that the shift moved out of the last word.
  for (size_t i = 0; i < other.words_.size(); ++i) {
    added += Include(first / 64 + i, other.words_[i] << shift | carried);
    carried = shift == 0 ? 0 : other.words_[i] >> (64 - shift);
  }
  if (carried != 0) added += Include(first / 64 + other.words_.size(), carried);
  count_ += added;
}

Bitmap Bitmap::Slice(size_t first, size_t size) const {
  Bitmap slice(size);
  const size_t shift = first % 64;
  size_t count = 0;
  for (size_t i = 0, from = first / 64; i < slice.words_.size(); ++i, ++from) {
    uint64_t bits = words_[from] >> shift;
    if (shift != 0 && from + 1 < words_.size()) bits |= words_[from + 1] << (64 - shift);
    if (size - i * 64 < 64) bits &= (uint64_t{1} << size % 64) - 1;
    count += slice.Include(i, bits);
  }
  slice.count_ = count;
  return slice;
}

}  // namespace lakevec
