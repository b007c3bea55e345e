#include "lakevec/ann/scan/packed_rows.h"

#include <cmath>
#include <limits>

#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

constexpr size_t kQueriesPerRoundingTask = 256;

QueryRounding RoundQuery(const float* query, const float* center, size_t dim, int8_t* codes) {
  const Quantized quantized = BestKernels().quantize(query, center, dim, kQueryCodes, codes);
  return {quantized, PackQuery(dim, codes)};
}

// Scales a quantized query until its error is at right angles to it. A score then has only the part
// of that error that lies across the query. `scratch` is 2 * dim.
Quantized WithoutBias(Quantized quantized, const float* query, const float* center,
                      const int8_t* codes, std::span<float> scratch) {
  const size_t dim = scratch.size() / 2;
  float* const offset = scratch.data();
  float* const rounded = offset + dim;
  for (size_t j = 0; j < dim; ++j) offset[j] = query[j] - center[j];
  std::copy_n(codes, dim, rounded);
  const float squared_norm = SquaredNorm(offset, dim);
  // The square of a tiny query has lost its digits.
  if (quantized.step == 0 || !std::isnormal(squared_norm)) return quantized;
  return {squared_norm / Dot(offset, rounded, dim), squared_norm};
}

}  // namespace

PackedRows::PackedRows(Metric metric, Matrix rows, std::span<const float> center,
                       const Options& options)
    : PackedRows(metric, rows.rows, center, options) {
  for (size_t i = 0; i < rows.rows; ++i) {
    Set(i, rows.row(i), options.biases.empty() ? 0 : options.biases[i]);
  }
}

PackedRows::PackedRows(Metric metric, size_t size, std::span<const float> center,
                       const Options& options)
    : metric_(metric),
      has_origin_(!options.origin.empty()),
      blocks_(size, CodeLines(center.size()), /*factor_lines=*/2,
              metric == Metric::kInnerProduct ? 0 : options.origin.size()),
      center_(center.begin(), center.end()) {
  if (blocks_.has_shift()) shift_ = blocks_.SetShift(options.origin, center_);
}

void PackedRows::Set(size_t row, const float* values, float bias) {
  const Kernels& kernels = BestKernels();
  const size_t dim = center_.size();
  thread_local std::vector<int8_t> codes;
  codes.resize(PaddedDims(dim));
  std::fill(codes.begin() + static_cast<ptrdiff_t>(dim), codes.end(), 0);
  auto [step, squared_norm] =
      kernels.quantize(values, center_.data(), dim, kRowCodes, codes.data());
  PackRow(codes.data(), dim, row % kBlockRows, blocks_.BlockOf(row));

  if (metric_ != Metric::kInnerProduct) {
    // The norm must be around the point that queries are rounded around.
    if (blocks_.has_shift()) {
      const auto along_shift =
          static_cast<float>(kernels.dot_codes(codes.data(), blocks_.shift_codes(), dim));
      squared_norm += shift_.squared_norm + 2 * step * shift_.step * along_shift;
    }
    bias = RowBias(metric_, {values, dim}, bias) + SquaredL2Weight(metric_) * squared_norm;
  }
  blocks_.SetFactor(row, 0, step);
  blocks_.SetFactor(row, 1, bias);
}

RoundedQueries::RoundedQueries(Context& context, Matrix queries, std::span<const float> origin)
    : queries_(queries),
      stride_(QueryBytes(queries.dim)),
      codes_(queries.rows * stride_),
      roundings_(queries.rows) {
  const float* center = origin.data();
  context.ParallelRanges(queries.rows, kQueriesPerRoundingTask, [&](size_t begin, size_t end) {
    std::vector<float> scratch(2 * queries.dim);
    for (size_t q = begin; q < end; ++q) {
      int8_t* const codes = &codes_[q * stride_];
      const auto [quantized, code_sum] = RoundQuery(queries.row(q), center, queries.dim, codes);
      roundings_[q] = {WithoutBias(quantized, queries.row(q), center, codes, scratch), code_sum};
    }
  });
}

float QueryTile::Set(size_t slot, const float* query, const PackedRows& rows) {
  // Under inner product the query's length is arbitrary, so it is not centered.
  if (rows.metric_ == Metric::kInnerProduct) zeros_.resize(dim_);
  const float* center = rows.metric_ == Metric::kInnerProduct ? zeros_.data() : rows.center_.data();
  const size_t stride = QueryBytes(dim_);
  codes_.resize(kTileQueries * stride);
  const QueryRounding rounding = RoundQuery(query, center, dim_, &codes_[slot * stride]);
  Fill(slot, query, &codes_[slot * stride], rounding, rows);
  return rounding.quantized.step;
}

void QueryTile::Set(size_t slot, const RoundedQueries& queries, size_t query,
                    const PackedRows& rows) {
  const float* exact = queries.exact().row(query);
  if (rows.has_origin_) {
    Fill(slot, exact, queries.codes(query).data(), queries.rounding(query), rows);
  } else {
    Set(slot, exact, rows);
  }
}

// The tile multiplies the query only by a row's offset from the center. Its product with the center
// is the same for all rows, and goes into TileQuery::offset.
void QueryTile::Fill(size_t slot, const float* query, const int8_t* codes, QueryRounding rounding,
                     const PackedRows& rows) {
  TileQuery& out = queries_[slot];
  out.codes = codes;
  out.start = -kRowZero * rounding.code_sum;
  out.bound = std::numeric_limits<float>::infinity();
  auto [step, squared_norm] = rounding.quantized;
  if (rows.metric_ == Metric::kInnerProduct) {
    out.offset = bias_ - Dot(query, rows.center_.data(), dim_);
    out.weight = -step;
    return;
  }
  if (rows.blocks_.has_shift()) {
    const auto along_shift =
        static_cast<float>(kernels_.dot_codes(codes, rows.blocks_.shift_codes(), dim_));
    squared_norm -= 2 * step * rows.shift_.step * along_shift;
  }
  out.offset = bias_ + SquaredL2Weight(rows.metric_) * squared_norm;
  out.weight = SquaredL2Weight(rows.metric_) * -2 * step;
}

}  // namespace lakevec
