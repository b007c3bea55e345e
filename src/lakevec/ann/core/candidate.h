// A row and its distance from a query.
#pragma once

#include <bit>
#include <cstdint>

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
    const uint32_t bits = ordered_bits();
    return std::bit_cast<float>((bits & kSign) != 0 ? bits ^ kSign : ~bits);
  }
  // The distance as an integer that sorts in the same order.
  uint32_t ordered_bits() const { return static_cast<uint32_t>(key_ >> 32); }
  uint32_t row() const { return static_cast<uint32_t>(key_); }

  bool operator<(Candidate other) const { return key_ < other.key_; }
  bool operator>(Candidate other) const { return other < *this; }
  bool operator==(const Candidate&) const = default;

 private:
  static constexpr uint32_t kSign = 1U << 31;
  uint64_t key_ = 0;
};

}  // namespace lakevec
