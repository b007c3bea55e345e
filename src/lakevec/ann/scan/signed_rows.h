// Vectors as offsets from a center, in two precisions: signs, by which a scan rules out nearly
// every row (simd/signs.h), and a byte for each dimension, by which it scores the few that are
// left.
//
// The signs are scaled until their error is at right angles to their row, as in RaBitQ (Gao and
// Long, 2024). After a random rotation, a distance that is estimated from them then has a normal
// error, with no bias and a known deviation. A row's *floor* is that estimate less a few
// deviations. Its *score* is the distance by its bytes, but never less than its floor. So a row
// whose floor is beyond a bound needs no score, and the result does not depend on when the bound
// was reached.
//
// Sets of rows have a common *origin*, around which a query is rounded only once.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "lakevec/ann/scan/row_blocks.h"
#include "lakevec/base/context.h"
#include "lakevec/base/prefetch.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {

// A batch of queries, each rounded around one point.
class SignQueries {
 public:
  // The queries must outlive this object.
  SignQueries(Context& context, Matrix queries, std::span<const float> center);

  size_t dim() const { return queries_.dim; }
  const float* exact(size_t query) const { return queries_.row(query); }
  const uint8_t* tables(size_t query) const { return first_ + query * stride_; }
  const int16_t* codes(size_t query) const {
    return reinterpret_cast<const int16_t*>(tables(query) + TableBytes(queries_.dim));
  }
  const SignRounding& rounding(size_t query) const { return roundings_[query]; }
  void Prefetch(size_t query) const {
    for (size_t at = 0; at < stride_; at += kCacheLine) PrefetchLine(tables(query) + at);
    PrefetchLine(&roundings_[query]);
  }

 private:
  Matrix queries_;
  size_t stride_;  // A query has its tables, and then its wide codes.
  std::unique_ptr<uint8_t[]> memory_;
  uint8_t* first_;  // The start of a cache line in `memory_`.
  std::vector<SignRounding> roundings_;
};

// Immutable and thread-safe.
class SignedRows {
 public:
  // A few queries, as these rows see them. Its pointers are valid until it is next filled.
  struct PreparedQueries {
    std::array<SignQuery, kSignQueries> floors;  // These give the floors, through score_signs.
    std::array<const int16_t*, kSignQueries> codes;
    std::array<float, kSignQueries> weights;
    // Under L2 and cosine, rows without an origin have the queries copied and rounded again, around
    // their own center. The arrays then refer to `rounded_again`.
    std::vector<float> copies;
    std::optional<SignQueries> rounded_again;
  };

  // What turns the dot product of a row's bytes and a prepared query's codes into their distance.
  struct Scale {
    float step;
    float bias;

    // `weight` and `offset` are the query's, the latter from its floors.
    float Distance(int32_t dot, float weight, float offset) const {
      return static_cast<float>(dot) * step * weight + bias + offset;
    }
  };

  // The rows, which have at most kMaxSignDims dimensions, and both points must have had the same
  // random rotation. For cosine the rows must be normalized, or nearly so. Under inner product the
  // origin is zero. It is empty for rows that lie too close together to be told apart from there.
  // If `biases` is not empty, biases[i] is added to every floor and score of row i.
  SignedRows(Metric metric, Matrix rows, std::span<const float> center,
             std::span<const float> origin, std::span<const float> biases);

  const RowBlocks& blocks() const { return signs_; }
  size_t MemoryBytes() const {
    return signs_.bytes().size() + bytes_.size() * kLineBytes + scales_.size() * sizeof(Scale) +
           center_.size() * sizeof(float);
  }

  // Prepares those of `queries` that have these `numbers`, at most kSignQueries. They were rounded
  // around the origin. The floors are `deviations` below the estimates, and `bias` is added to them
  // and to the distances.
  void Prepare(Context& context, const SignQueries& queries, std::span<const uint32_t> numbers,
               float deviations, float bias, PreparedQueries& out) const;

  // A row's byte codes.
  const int8_t* bytes(size_t row) const {
    return reinterpret_cast<const int8_t*>(bytes_.data()) + row * dim_;
  }
  const Scale& scale(size_t row) const { return scales_[row]; }

 private:
  void Set(size_t row, const float* values, const float* center, float bias);

  const Kernels& kernels_ = BestKernels();
  Metric metric_;
  uint32_t dim_;
  // With an origin, the shift from there to the center is quantized, and the center is moved to
  // match. Without one, `center_` is kept.
  Quantized shift_;
  RowBlocks signs_;
  // Scoring a row waits for each line that it touches. With the scales apart, a row of the usual
  // 128, 384 or 768 dimensions fills whole lines.
  std::vector<CacheLine> bytes_;
  std::vector<Scale> scales_;
  std::vector<float> center_;
};

}  // namespace lakevec
