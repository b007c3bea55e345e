// Vectors as quantized offsets from a center, laid out for the tile kernel (simd/tile.h).
//
// For L2 and cosine a query is quantized around the same center, and with full codes a score is the
// exact distance between the two rounded vectors. Its error therefore shrinks with the distance
// itself, and is smallest for the near rows that matter. A narrow code is scaled until its error is
// at right angles to its row, as in RaBitQ. Its score then has no bias, and an error that also
// shrinks with the distance, but that can make it negative.
//
// Quantizing a query anew for each of many small sets takes a sixth of a search. So sets can have a
// common *origin*, around which a query is quantized once. That suits a set that is not much
// farther from the origin than it is wide; for a tighter one, the rounding would be too coarse.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "lakevec/ann/core/metric.h"
#include "lakevec/base/context.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {

// A set of quantized rows. Threads may share it once all rows are set.
class PackedRows {
 public:
  struct Options {
    CodeBits bits = kFullCodeBits;
    // If it is not empty, the queries must be RoundedQueries with this origin.
    std::span<const float> origin;
    // If it is not empty, biases[i] is added to every score of row i.
    std::span<const float> biases;
  };

  // For cosine the rows must be normalized, or nearly so.
  PackedRows(Metric metric, Matrix rows, std::span<const float> center, const Options& options);
  // Makes room for `size` rows. Until a row is Set, its score is NaN and passes no bound.
  PackedRows(Metric metric, size_t size, std::span<const float> center, const Options& options);

  void Set(size_t row, const float* values, float bias = 0);

  size_t size() const { return size_; }
  size_t padded_size() const { return (size_ + kBlockRows - 1) / kBlockRows * kBlockRows; }
  size_t MemoryBytes() const { return bytes().size() + center_.size() * sizeof(float); }
  // Whether scoring reads only the codes of RoundedQueries, and not the queries themselves.
  bool needs_only_codes() const { return shift_lines_ > 0; }
  // What scoring reads.
  std::span<const uint8_t> bytes() const {
    return {reinterpret_cast<const uint8_t*>(lines_.data()), lines_.size() * kLineBytes};
  }
  size_t block_lines() const { return code_lines_ + 2; }

  // The tile that starts at `first_row`, a multiple of kBlockRows.
  Tile TileAt(size_t first_row) const {
    return {.data = lines_[FirstLine(first_row)].bytes.data(),
            .blocks = std::min(kTileBlocks, (padded_size() - first_row) / kBlockRows),
            .code_lines = code_lines_,
            .bits = bits_};
  }

 private:
  friend class QueryTile;
  struct alignas(kLineBytes) Line {
    std::array<uint8_t, kLineBytes> bytes;
  };

  size_t FirstLine(size_t row) const { return shift_lines_ + row / kBlockRows * block_lines(); }
  void SetStepAndBias(size_t row, float step, float bias);
  const int8_t* shift_codes() const { return reinterpret_cast<const int8_t*>(lines_.data()); }

  Metric metric_;
  CodeBits bits_;
  bool has_origin_;
  uint32_t size_;
  uint32_t code_lines_;  // Of one block.
  // Under L2 and cosine, the *shift* from the origin to the center is quantized, and the center is
  // moved to match. The shift's codes come first in `lines_`.
  uint32_t shift_lines_;
  Quantized shift_;
  std::vector<Line> lines_;
  std::vector<float> center_;
};

// A query after PackQuery.
struct QueryRounding {
  Quantized quantized;
  int32_t code_sum = 0;
};

// A batch of queries, each quantized once around an origin, which inner product ignores.
class RoundedQueries {
 public:
  // The queries must outlive this object.
  RoundedQueries(Context& context, Metric metric, Matrix queries, std::span<const float> origin);

  Matrix exact() const { return queries_; }
  std::span<const int8_t> codes(size_t query) const { return {&codes_[query * stride_], stride_}; }
  QueryRounding rounding(size_t query) const { return roundings_[query]; }

 private:
  Matrix queries_;
  size_t stride_;
  std::vector<int8_t> codes_;
  std::vector<QueryRounding> roundings_;
};

// Up to kTileQueries queries, quantized for one PackedRows. Reusable scratch space for one thread.
class QueryTile {
 public:
  // `bias` is added to every score.
  explicit QueryTile(size_t dim, float bias = 0) : dim_(dim), bias_(bias) {}

  // Puts `query` in `slot`, with no bound, and returns the size of its rounding step.
  float Set(size_t slot, const float* query, const PackedRows& rows);
  // The same for one of `queries`, which is quantized again only if `rows` have no origin.
  void Set(size_t slot, const RoundedQueries& queries, size_t query, const PackedRows& rows);
  void set_bound(size_t slot, float bound) { queries_[slot].bound = bound; }

  // Scores the first `count` slots: see Kernels::score_tile.
  void Score(size_t count, const Tile& tile, float* scores, size_t stride, uint64_t* passed) const {
    kernels_.score_tile(queries_.data(), count, tile, scores, stride, passed);
  }

 private:
  void Fill(size_t slot, const float* query, const int8_t* codes, QueryRounding rounding,
            const PackedRows& rows);

  const Kernels& kernels_ = BestKernels();
  size_t dim_;
  float bias_;
  std::vector<float> zeros_;  // This and `codes_` are empty until they are needed.
  std::vector<int8_t> codes_;
  std::array<TileQuery, kTileQueries> queries_{};
};

}  // namespace lakevec
