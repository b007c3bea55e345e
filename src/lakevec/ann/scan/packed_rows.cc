#include "lakevec/ann/scan/packed_rows.h"

#include <limits>

#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

// Between unit vectors, 1 - cosine is half of the squared L2 distance.
float SquaredL2Weight(Metric metric) { return metric == Metric::kCosine ? 0.5F : 1.0F; }

}  // namespace

PackedRows::PackedRows(Metric metric, Matrix rows, std::span<const float> center,
                       std::span<const float> biases)
    : PackedRows(metric, rows.rows, center) {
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
  biases_[row] = bias + quantized.squared_norm *
                            (metric_ == Metric::kInnerProduct ? 0 : SquaredL2Weight(metric_));
  // A zero vector is at distance 1 from a unit query, but half its squared L2 is only 0.5.
  if (metric_ == Metric::kCosine && SquaredNorm(values, dim) + 2 * bias < 0.25F) {
    biases_[row] += 0.5F;
  }
}

size_t PackedRows::MemoryBytes() const {
  return codes_.size() * kGroupBytes + (center_.size() + 2 * steps_.size()) * sizeof(float);
}

QueryTile::QueryTile(size_t dim, float bias)
    : bias_(bias),
      origin_(dim),
      code_stride_(RoundUp(dim, kGroupDims)),
      codes_(kTileQueries * code_stride_) {}

float QueryTile::Set(size_t slot, const float* query, const PackedRows& rows) {
  const size_t dim = origin_.size();
  int8_t* codes = &codes_[slot * code_stride_];
  TileQuery& out = queries_[slot];
  out.codes = codes;
  out.bound = std::numeric_limits<float>::infinity();

  if (rows.metric_ == Metric::kInnerProduct) {
    // -<q, x> = -<q, center> - <q, offset>. The query's length is arbitrary, so it is not centered.
    const float step = kernels_.quantize(query, origin_.data(), dim, kQueryCodes, codes).step;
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

}  // namespace lakevec
