// What the two packed forms of rows share: their memory, which is blocks of 16 rows as simd/tile.h
// or simd/signs.h lays them out, and the way in which a metric becomes a squared distance.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "lakevec/ann/core/metric.h"
#include "lakevec/base/bytes.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {

struct alignas(kLineBytes) CacheLine {
  std::array<uint8_t, kLineBytes> bytes;
};

// The blocks follow a *shift*: the byte codes of one vector, which a scan reads first.
class RowBlocks {
 public:
  // A block has `factor_lines` after its codes, each with four bytes for each row. The last has the
  // biases. Until a row's factors are set, its bias is NaN, so that its score passes no bound. The
  // lines before that one are zero.
  RowBlocks(size_t rows, size_t code_lines, size_t factor_lines, size_t shift_dims)
      : rows_(rows),
        code_lines_(code_lines),
        block_lines_(code_lines + factor_lines),
        shift_lines_(CeilDiv(shift_dims, kLineBytes)),
        lines_(FirstLine(padded_rows())) {
    for (size_t row = 0; row < padded_rows(); row += kBlockRows) {
      lines_[FirstLine(row) + block_lines_ - 1].bytes.fill(0xFF);
    }
  }

  size_t rows() const { return rows_; }
  size_t padded_rows() const { return RoundUp(rows_, kBlockRows); }
  size_t block_lines() const { return block_lines_; }
  // All that a scan reads.
  std::span<const uint8_t> bytes() const {
    return {reinterpret_cast<const uint8_t*>(lines_.data()), lines_.size() * kLineBytes};
  }

  bool has_shift() const { return shift_lines_ > 0; }
  const int8_t* shift_codes() const { return reinterpret_cast<const int8_t*>(lines_.data()); }
  // Stores center - origin as the shift, and moves `center` to where the rounded shift ends.
  Quantized SetShift(std::span<const float> origin, std::span<float> center) {
    auto* const codes = reinterpret_cast<int8_t*>(lines_.data());
    const Quantized shift =
        BestKernels().quantize(center.data(), origin.data(), center.size(), kRowCodes, codes);
    for (size_t j = 0; j < center.size(); ++j) {
      center[j] = origin[j] + shift.step * static_cast<float>(codes[j]);
    }
    return shift;
  }

  uint8_t* BlockOf(size_t row) { return lines_[FirstLine(row)].bytes.data(); }
  // `line` counts from the first line of factors.
  void SetFactor(size_t row, size_t line, auto factor) {
    static_assert(sizeof(factor) * kBlockRows == kLineBytes);
    CacheLine& factors = lines_[FirstLine(row) + code_lines_ + line];
    std::memcpy(&factors.bytes[row % kBlockRows * sizeof(factor)], &factor, sizeof(factor));
  }

  // Up to `most_rows` rows from `first_row` on. Both are multiples of kBlockRows.
  Tile TileAt(size_t first_row, size_t most_rows = kTileRows) const {
    return {.data = lines_[FirstLine(first_row)].bytes.data(),
            .blocks = std::min(most_rows, padded_rows() - first_row) / kBlockRows,
            .code_lines = code_lines_};
  }

 private:
  size_t FirstLine(size_t row) const { return shift_lines_ + row / kBlockRows * block_lines(); }

  uint32_t rows_;
  uint32_t code_lines_;  // Of one block.
  uint32_t block_lines_;
  uint32_t shift_lines_;
  std::vector<CacheLine> lines_;
};

// Between unit vectors, 1 - cosine is half of the squared L2 distance.
inline float SquaredL2Weight(Metric metric) { return metric == Metric::kCosine ? 0.5F : 1.0F; }

// What to add to a row's weighted squared distances, given that its model adds `bias`. A zero
// vector is at a cosine distance of 1 from a unit query, but half its squared L2 is only 0.5.
inline float RowBias(Metric metric, std::span<const float> row, float bias) {
  const bool is_zero =
      metric == Metric::kCosine && SquaredNorm(row.data(), row.size()) + 2 * bias < 0.25F;
  return is_zero ? bias + 0.5F : bias;
}

}  // namespace lakevec
