// Vectors as int8 offsets from a center, laid out for the tile kernel (simd/tile.h).
//
// For L2 and cosine a query is quantized around the same center, and a score is the exact distance
// between the two rounded vectors. Its error therefore shrinks with the distance itself, and is
// smallest for the near rows that matter.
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
  // For cosine the rows must be normalized, or nearly so. If `biases` is not empty, biases[i] is
  // added to every score of row i. If `origin` is not empty, the queries must be RoundedQueries
  // with that origin.
  PackedRows(Metric metric, Matrix rows, std::span<const float> center,
             std::span<const float> biases = {}, std::span<const float> origin = {});
  // Makes room for `size` rows. Until a row is Set, its score is NaN and passes no bound.
  PackedRows(Metric metric, size_t size, std::span<const float> center);

  void Set(size_t row, const float* values, float bias = 0);

  size_t size() const { return size_; }
  size_t padded_size() const { return steps_.size(); }
  size_t MemoryBytes() const;
  // Whether scoring reads only the codes of RoundedQueries, and not the queries themselves.
  bool needs_only_codes() const { return !shift_.empty() && metric_ != Metric::kInnerProduct; }
  std::span<const std::byte> code_bytes() const { return std::as_bytes(std::span(codes_)); }

  // The tile that starts at `first_row`, a multiple of kBlockRows.
  Tile TileAt(size_t first_row, size_t blocks = kTileBlocks) const {
    const size_t block = first_row / kBlockRows;
    return {.codes = codes_[block * groups_per_block_].bytes.data(),
            .steps = &steps_[first_row],
            .biases = &biases_[first_row],
            .blocks = std::min(blocks, padded_size() / kBlockRows - block),
            .groups = (center_.size() + kGroupDims - 1) / kGroupDims,
            .block_bytes = groups_per_block_ * kGroupBytes};
  }

 private:
  friend class QueryTile;
  struct alignas(kGroupBytes) Group {
    std::array<int8_t, kGroupBytes> bytes;
  };

  Metric metric_;
  size_t size_;
  size_t groups_per_block_;
  std::vector<float> center_;
  std::vector<float> shift_;  // The center less the origin, or empty without an origin.
  float shift_sum_ = 0;       // Of the elements of `shift_`.
  float shift_squared_norm_ = 0;
  std::vector<Group> codes_;
  std::vector<float> steps_;
  std::vector<float> biases_;
};

// A batch of queries, each quantized once around an origin, which inner product ignores.
class RoundedQueries {
 public:
  // The queries must outlive this object.
  RoundedQueries(Context& context, Metric metric, Matrix queries, std::span<const float> origin);

  Matrix exact() const { return queries_; }
  std::span<const int8_t> codes(size_t query) const { return {&codes_[query * stride_], stride_}; }
  Quantized rounding(size_t query) const { return roundings_[query]; }

 private:
  Matrix queries_;
  size_t stride_;
  std::vector<int8_t> codes_;
  std::vector<Quantized> roundings_;
};

// Up to kTileQueries queries, quantized for one PackedRows. Reusable scratch space for one thread.
class QueryTile {
 public:
  // `bias` is added to every score.
  explicit QueryTile(size_t dim, float bias = 0);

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
  const Kernels& kernels_ = BestKernels();
  float bias_;
  std::vector<float> zeros_;
  size_t code_stride_;
  std::vector<int8_t> codes_;
  std::array<TileQuery, kTileQueries> queries_{};
};

}  // namespace lakevec
