// Okapi BM25, with Lucene's and Tantivy's constants. A row's score is the sum, over the query's
// terms that it has, of
//
//   weight / (1 + cost)    where    weight = (k1 + 1) ln(1 + (N - n + 0.5) / (n + 0.5))
//                                   cost   = k1 (1 - b + b length / mean length) / frequency
//
// N rows have any word, n of them have the term, and a length is a number of words.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace lakevec {

class Bm25 {
 public:
  static constexpr float kK1 = 1.2F;
  static constexpr float kB = 0.75F;

  explicit Bm25(float mean_length) : mean_length_(mean_length), per_word_(kK1 * kB / mean_length) {}

  static float Weight(uint64_t rows, uint64_t rows_with_term) {
    const auto n = static_cast<double>(rows_with_term);
    return static_cast<float>((kK1 + 1) *
                              std::log1p((static_cast<double>(rows) - n + 0.5) / (n + 0.5)));
  }

  float Cost(uint32_t frequency, uint32_t length) const {
    return Norm(length) / static_cast<float>(frequency);
  }
  float Score(float weight, uint32_t frequency, uint32_t length) const {
    return weight * static_cast<float>(frequency) / (static_cast<float>(frequency) + Norm(length));
  }

  // An index stores the least cost of each block under its own mean length, while scores use the
  // table's. No cost is less than the stored one times this factor.
  float CostFactor(float stored_mean_length) const {
    return std::min(1.0F, stored_mean_length / mean_length_);
  }

 private:
  float Norm(uint32_t length) const {
    return kK1 * (1 - kB) + per_word_ * static_cast<float>(length);
  }

  float mean_length_;
  float per_word_;
};

}  // namespace lakevec
