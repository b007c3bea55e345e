// A pseudo-random rotation that takes one vector about as long as quantizing it does. Rows are
// rotated before their signs are taken. Every row then has bell-shaped elements, and an error that
// is spread over all directions, so one formula for it serves sparse and dense rows alike.
//
// Each step flips signs and applies a Hadamard matrix to the first or the last 2^n elements. Unlike
// HadamardRotation, it is no part of a file format. Thread-safe.
#pragma once

#include <span>
#include <vector>

namespace lakevec {

class QuickRotation {
 public:
  // With fewer than kBlockRows dimensions it changes nothing.
  explicit QuickRotation(size_t dim);

  // Rotates whole vectors, which lie end to end, in place.
  void Apply(std::span<float> vectors) const;

 private:
  size_t dim_;
  size_t span_;                 // The largest power of two within `dim_`.
  std::vector<float> factors_;  // For each step, `span_` signs, scaled to keep the norm.
};

}  // namespace lakevec
