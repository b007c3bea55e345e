// Vectors as quantized offsets from a center, laid out for the tile kernel (simd/tile.h).
//
// For L2 and cosine a query is quantized around the same center, and a score is the exact distance
// between the two rounded vectors. Its error therefore shrinks with the distance itself, and is
// smallest for the near rows that matter.
//
// Quantizing a query anew for each of many small sets takes a sixth of a search. So sets can have a
// common *origin*, around which a query is quantized once. That suits a set that is not much
// farther from the origin than it is wide; for a tighter one, the rounding would be too coarse.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "lakevec/ann/scan/row_blocks.h"
#include "lakevec/base/context.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {

// A set of quantized rows. Threads may share it once all rows are set.
class PackedRows {
 public:
  struct Options {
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

  const RowBlocks& blocks() const { return blocks_; }
  size_t MemoryBytes() const { return blocks_.bytes().size() + center_.size() * sizeof(float); }
  // Whether scoring reads only the codes of RoundedQueries, and not the queries themselves.
  bool needs_only_codes() const { return blocks_.has_shift(); }

 private:
  friend class QueryTile;

  Metric metric_;
  bool has_origin_;
  // Under L2 and cosine, the shift from the origin to the center is quantized, and the center is
  // moved to match.
  Quantized shift_;
  RowBlocks blocks_;
  std::vector<float> center_;
};

// A query after PackQuery.
struct QueryRounding {
  Quantized quantized;
  int32_t code_sum = 0;
};

// A batch of queries, each quantized once around an origin, which is zero under inner product.
class RoundedQueries {
 public:
  // The queries must outlive this object.
  RoundedQueries(Context& context, Matrix queries, std::span<const float> origin);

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
