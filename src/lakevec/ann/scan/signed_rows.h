// Vectors as offsets from a center, in two precisions: a sign for each dimension, by which a scan
// rules out nearly every row (simd/signs.h), and a byte, by which it scores the few that are left.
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

  const float* exact(size_t query) const { return queries_.row(query); }
  const uint8_t* tables(size_t query) const { return first_ + query * stride_; }
  const int16_t* codes(size_t query) const {
    return reinterpret_cast<const int16_t*>(tables(query) + TableBytes(queries_.dim));
  }
  const SignRounding& rounding(size_t query) const { return roundings_[query]; }
  void Prefetch(size_t query) const {
    for (size_t at = 0; at < stride_; at += kCacheLine) __builtin_prefetch(tables(query) + at);
    __builtin_prefetch(&roundings_[query]);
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
  static constexpr size_t kMaxScored = 32;

  // One query, as these rows see it.
  struct PreparedQuery {
    SignQuery floors;  // Gives the floors, through Kernels::score_signs.
    const int16_t* codes;
    float weight;
  };

  // The rows, which have at most kMaxSignDims dimensions, and both points must have had the same
  // random rotation. For cosine the rows must be normalized, or nearly so. Under inner product the
  // origin is zero. It is empty for rows that lie too close together to be told apart from there.
  // If `biases` is not empty, biases[i] is added to every floor and score of row i.
  SignedRows(Metric metric, Matrix rows, std::span<const float> center,
             std::span<const float> origin, std::span<const float> biases);

  const RowBlocks& blocks() const { return signs_; }
  size_t MemoryBytes() const {
    return signs_.bytes().size() + records_.size() + center_.size() * sizeof(float);
  }

  // Fills `out` for one of `queries`, which were rounded around the origin. If these rows have
  // none, the query is rounded again into the empty `scratch`, which `out` then refers to. The
  // floors are `deviations` below the estimates, and `bias` is added to them and to the distances.
  void Prepare(Context& context, const SignQueries& queries, size_t query, float deviations,
               float bias, std::optional<SignQueries>& scratch, PreparedQuery& out) const;

  void PrefetchBytes(size_t row) const { Prefetch(record(row), record_bytes()); }
  // Writes the distances of at most kMaxScored `rows`, by their bytes alone.
  void Distances(const PreparedQuery& prepared, std::span<const uint32_t> rows, float* out) const {
    std::array<const int8_t*, kMaxScored> codes{};
    std::array<int32_t, kMaxScored> dots;
    for (size_t i = 0; i < rows.size(); ++i) codes[i] = record(rows[i]) + sizeof(Scale);
    kernels_.dot_wide_codes(prepared.codes, codes.data(), rows.size(), dim_, dots.data());
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto [step, bias] = Load<Scale>(codes[i] - sizeof(Scale));
      out[i] = static_cast<float>(dots[i]) * step * prepared.weight + bias + prepared.floors.offset;
    }
  }

 private:
  // A row's record is this, and then its byte codes.
  struct Scale {
    float step;
    float bias;
  };

  size_t record_bytes() const { return sizeof(Scale) + dim_; }
  const int8_t* record(size_t row) const { return &records_[row * record_bytes()]; }
  void Set(size_t row, const float* values, const float* center, float bias);

  const Kernels& kernels_ = BestKernels();
  Metric metric_;
  uint32_t dim_;
  // With an origin, the shift from there to the center is quantized, and the center is moved to
  // match. Without one, `center_` is kept.
  Quantized shift_;
  RowBlocks signs_;
  std::vector<int8_t> records_;
  std::vector<float> center_;
};

}  // namespace lakevec
