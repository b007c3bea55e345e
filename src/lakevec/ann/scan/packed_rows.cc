#include "lakevec/ann/scan/packed_rows.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

constexpr size_t kQueriesPerRoundingTask = 256;

// Between unit vectors, 1 - cosine is half of the squared L2 distance.
float SquaredL2Weight(Metric metric) { return metric == Metric::kCosine ? 0.5F : 1.0F; }

// Replaces full codes, of the given step, with narrow ones, and returns the step of those.
float NarrowCodes(std::span<int8_t> codes, float step, CodeBits bits) {
  const Kernels& kernels = BestKernels();
  const auto squares =
      static_cast<float>(kernels.dot_codes(codes.data(), codes.data(), codes.size()));
  // These spacings, in standard deviations, round a normal distribution with the least error.
  const float spacing = bits == 2 ? 1.0F : 0.335F;
  const float deviation = std::sqrt(squares / static_cast<float>(codes.size()));
  const int32_t product =
      kernels.narrow(codes.data(), codes.size(), std::max(spacing * deviation, 1.0F), bits);
  return product > 0 ? step * squares / static_cast<float>(product) : 0;
}

QueryRounding RoundQuery(const float* query, const float* center, size_t dim, int8_t* codes) {
  const Quantized quantized = BestKernels().quantize(query, center, dim, kQueryCodes, codes);
  return {quantized, PackQuery(dim, codes)};
}

// Scales a quantized query until its error is at right angles to it, as NarrowCodes does for a row.
// A score then has only the part of that error that lies across the query. `scratch` is 2 * dim.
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
  for (size_t i = 0; i < size_; ++i) {
    Set(i, rows.row(i), options.biases.empty() ? 0 : options.biases[i]);
  }
}

PackedRows::PackedRows(Metric metric, size_t size, std::span<const float> center,
                       const Options& options)
    : metric_(metric),
      bits_(options.bits),
      has_origin_(!options.origin.empty()),
      size_(size),
      code_lines_(CodeLines(center.size(), bits_)),
      shift_lines_(metric == Metric::kInnerProduct ? 0
                                                   : CeilDiv(options.origin.size(), kLineBytes)),
      lines_(FirstLine(padded_size())),
      center_(center.begin(), center.end()) {
  for (size_t row = 0; row < padded_size(); ++row) {
    SetStepAndBias(row, 0, std::numeric_limits<float>::quiet_NaN());
  }
  if (shift_lines_ == 0) return;
  auto* const codes = reinterpret_cast<int8_t*>(lines_.data());
  shift_ =
      BestKernels().quantize(center.data(), options.origin.data(), center.size(), kRowCodes, codes);
  for (size_t j = 0; j < center.size(); ++j) {
    center_[j] = options.origin[j] + shift_.step * static_cast<float>(codes[j]);
  }
}

void PackedRows::SetStepAndBias(size_t row, float step, float bias) {
  const size_t line = FirstLine(row) + code_lines_;
  const size_t at = row % kBlockRows * sizeof(float);
  std::memcpy(&lines_[line].bytes[at], &step, sizeof(float));
  std::memcpy(&lines_[line + 1].bytes[at], &bias, sizeof(float));
}

void PackedRows::Set(size_t row, const float* values, float bias) {
  const Kernels& kernels = BestKernels();
  const size_t dim = center_.size();
  thread_local std::vector<int8_t> codes;
  codes.resize(PaddedDims(dim));
  // The padding is a valid code at any width, and the queries' zeros cancel it.
  std::fill(codes.begin() + static_cast<ptrdiff_t>(dim), codes.end(), 1);
  auto [step, squared_norm] =
      kernels.quantize(values, center_.data(), dim, kRowCodes, codes.data());
  if (bits_ != kFullCodeBits) step = NarrowCodes({codes.data(), dim}, step, bits_);
  PackRow(codes.data(), codes.size(), bits_, row % kBlockRows, lines_[FirstLine(row)].bytes.data());

  if (metric_ != Metric::kInnerProduct) {
    // A zero vector is at distance 1 from a unit query, but half its squared L2 is only 0.5.
    if (metric_ == Metric::kCosine && SquaredNorm(values, dim) + 2 * bias < 0.25F) bias += 0.5F;
    if (shift_lines_ > 0) {  // The norm must be around the point that queries are rounded around.
      const auto along_shift =
          static_cast<float>(kernels.dot_codes(codes.data(), shift_codes(), dim));
      squared_norm += shift_.squared_norm + 2 * step * shift_.step * along_shift;
    }
    bias += SquaredL2Weight(metric_) * squared_norm;
  }
  // Packing halves narrow codes, which are all odd.
  SetStepAndBias(row, bits_ == kFullCodeBits ? step : 2 * step, bias);
}

RoundedQueries::RoundedQueries(Context& context, Metric metric, Matrix queries,
                               std::span<const float> origin)
    : queries_(queries),
      stride_(QueryBytes(queries.dim)),
      codes_(queries.rows * stride_),
      roundings_(queries.rows) {
  const std::vector<float> zeros(metric == Metric::kInnerProduct ? queries.dim : 0);
  const float* center = zeros.empty() ? origin.data() : zeros.data();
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
  out.start = QueryStart(rounding.code_sum, rows.bits_);
  out.bound = std::numeric_limits<float>::infinity();
  auto [step, squared_norm] = rounding.quantized;
  if (rows.metric_ == Metric::kInnerProduct) {
    out.offset = bias_ - Dot(query, rows.center_.data(), dim_);
    out.weight = -step;
    return;
  }
  if (rows.shift_lines_ > 0) {
    const auto along_shift =
        static_cast<float>(kernels_.dot_codes(codes, rows.shift_codes(), dim_));
    squared_norm -= 2 * step * rows.shift_.step * along_shift;
  }
  out.offset = bias_ + SquaredL2Weight(rows.metric_) * squared_norm;
  out.weight = SquaredL2Weight(rows.metric_) * -2 * step;
}

}  // namespace lakevec
