#include "lakevec/ann/scan/packed_rows.h"

#include <limits>
#include <numeric>

#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

constexpr size_t kQueriesPerRoundingTask = 256;

// Between unit vectors, 1 - cosine is half of the squared L2 distance.
float SquaredL2Weight(Metric metric) { return metric == Metric::kCosine ? 0.5F : 1.0F; }

}  // namespace

PackedRows::PackedRows(Metric metric, Matrix rows, std::span<const float> center,
                       std::span<const float> biases, std::span<const float> origin)
    : PackedRows(metric, rows.rows, center) {
  for (size_t j = 0; j < origin.size(); ++j) shift_.push_back(center[j] - origin[j]);
  shift_sum_ = static_cast<float>(std::accumulate(shift_.begin(), shift_.end(), 0.0));
  if (!shift_.empty()) shift_squared_norm_ = SquaredNorm(shift_.data(), shift_.size());
  for (size_t i = 0; i < size_; ++i) Set(i, rows.row(i), biases.empty() ? 0 : biases[i]);
}

PackedRows::PackedRows(Metric metric, size_t size, std::span<const float> center)
    : metric_(metric),
      size_(size),
      groups_per_block_(BlockBytes(center.size()) / kGroupBytes),
      center_(center.begin(), center.end()),
      codes_(CeilDiv(size_, kBlockRows) * groups_per_block_),
      steps_(RoundUp(size_, kBlockRows)),
      biases_(steps_.size(), std::numeric_limits<float>::quiet_NaN()) {}

void PackedRows::Set(size_t row, const float* values, float bias) {
  const size_t dim = center_.size();
  thread_local std::vector<int8_t> codes;
  codes.resize(dim);
  const Quantized quantized =
      BestKernels().quantize(values, center_.data(), dim, kRowCodes, codes.data());
  PackRow(codes.data(), dim, row % kBlockRows,
          codes_[row / kBlockRows * groups_per_block_].bytes.data());
  steps_[row] = quantized.step;
  biases_[row] = bias;
  if (metric_ == Metric::kInnerProduct) return;
  float squared_norm = quantized.squared_norm;  // Around the point that queries are rounded around.
  if (!shift_.empty()) {
    squared_norm += shift_squared_norm_ +
                    2 * quantized.step * BestKernels().dot_codes(codes.data(), shift_.data(), dim);
  }
  biases_[row] += SquaredL2Weight(metric_) * squared_norm;
  // A zero vector is at distance 1 from a unit query, but half its squared L2 is only 0.5.
  if (metric_ == Metric::kCosine && SquaredNorm(values, dim) + 2 * bias < 0.25F) {
    biases_[row] += 0.5F;
  }
}

size_t PackedRows::MemoryBytes() const {
  return codes_.size() * kGroupBytes +
         (center_.size() + shift_.size() + 2 * steps_.size()) * sizeof(float);
}

RoundedQueries::RoundedQueries(Context& context, Metric metric, Matrix queries,
                               std::span<const float> origin)
    : queries_(queries),
      stride_(RoundUp(queries.dim, kGroupDims)),
      codes_(queries.rows * stride_),
      roundings_(queries.rows) {
  const std::vector<float> zeros(metric == Metric::kInnerProduct ? queries.dim : 0);
  const float* center = zeros.empty() ? origin.data() : zeros.data();
  context.ParallelRanges(queries.rows, kQueriesPerRoundingTask, [&](size_t begin, size_t end) {
    for (size_t q = begin; q < end; ++q) {
      roundings_[q] = BestKernels().quantize(queries.row(q), center, queries.dim, kQueryCodes,
                                             &codes_[q * stride_]);
    }
  });
}

QueryTile::QueryTile(size_t dim, float bias)
    : bias_(bias),
      zeros_(dim),
      code_stride_(RoundUp(dim, kGroupDims)),
      codes_(kTileQueries * code_stride_) {}

float QueryTile::Set(size_t slot, const float* query, const PackedRows& rows) {
  const size_t dim = zeros_.size();
  int8_t* codes = &codes_[slot * code_stride_];
  TileQuery& out = queries_[slot];
  out.codes = codes;
  out.bound = std::numeric_limits<float>::infinity();

  if (rows.metric_ == Metric::kInnerProduct) {
    // -<q, x> = -<q, center> - <q, offset>. The query's length is arbitrary, so it is not centered.
    const float step = kernels_.quantize(query, zeros_.data(), dim, kQueryCodes, codes).step;
    out.offset = bias_ - Dot(query, rows.center_.data(), dim);
    out.weight = -step;
    return step;
  }
  const Quantized quantized =
      kernels_.quantize(query, rows.center_.data(), dim, kQueryCodes, codes);
  out.offset = bias_ + SquaredL2Weight(rows.metric_) * quantized.squared_norm;
  out.weight = SquaredL2Weight(rows.metric_) * -2 * quantized.step;
  return quantized.step;
}

void QueryTile::Set(size_t slot, const RoundedQueries& queries, size_t query,
                    const PackedRows& rows) {
  const float* exact = queries.exact().row(query);
  if (rows.shift_.empty()) {
    Set(slot, exact, rows);
    return;
  }
  const size_t dim = zeros_.size();
  const auto [step, squared_norm] = queries.rounding(query);
  TileQuery& out = queries_[slot];
  out.codes = queries.codes(query).data();
  out.bound = std::numeric_limits<float>::infinity();
  if (rows.metric_ == Metric::kInnerProduct) {
    out.offset = bias_ - Dot(exact, rows.center_.data(), dim);
    out.weight = -step;
    return;
  }
  // A row is shift + offset from the origin, and the tile multiplies the query only by the offset.
  const float along_shift = kernels_.dot_codes(out.codes, rows.shift_.data(), dim) -
                            static_cast<float>(kQueryCodes.zero) * rows.shift_sum_;
  out.offset = bias_ + SquaredL2Weight(rows.metric_) * (squared_norm - 2 * step * along_shift);
  out.weight = SquaredL2Weight(rows.metric_) * -2 * step;
}

}  // namespace lakevec
