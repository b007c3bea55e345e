// The tile kernel for NEON with the dot-product extension. A group is four registers of four rows,
// and up to 6 queries by one block are summed in 24 registers.
#if defined(__aarch64__)

#include <arm_neon.h>

#include "lakevec/simd/highway_table_inl.h"
#include "lakevec/simd/kernel_tables.h"
#include "lakevec/simd/tile_shapes_inl.h"

namespace lakevec {
namespace {

static_assert(HWY_TARGET == HWY_NEON);

constexpr size_t kQuarters = 4;
constexpr size_t kQuarterRows = kBlockRows / kQuarters;

template <size_t kQueries>
HWY_INLINE void SumBlock(const TileQuery* queries, const uint8_t* block, size_t lines,
                         Lookahead& ahead, int32x4_t (&dots)[kQueries][kQuarters]) {
  for (size_t q = 0; q < kQueries; ++q) {
    for (int32x4_t& dot : dots[q]) dot = vdupq_n_s32(0);
  }
  for (size_t line = 0; line < lines; ++line) {
    ahead.Step();
    int8x16_t rows[kQuarters];  // NEON multiplies signed bytes, so they lose kRowZero here.
    for (size_t p = 0; p < kQuarters; ++p) {
      rows[p] = vreinterpretq_s8_u8(vld1q_u8(block + line * kLineBytes + 16 * p) ^ 0x80);
    }
#pragma GCC unroll 6
    for (size_t q = 0; q < kQueries; ++q) {
      const int8x16_t query = vreinterpretq_s8_s32(vdupq_n_s32(FourCodes(queries[q], line)));
#pragma GCC unroll 4
      for (size_t p = 0; p < kQuarters; ++p) dots[q][p] = vdotq_s32(dots[q][p], rows[p], query);
    }
  }
}

template <size_t kQueries>
void ScoreBlocks(const TileQuery* queries, const Tile& tile, float* scores, size_t stride,
                 uint64_t* passed) {
  for (size_t q = 0; q < kQueries; ++q) passed[q] = 0;
  Lookahead ahead(tile, tile.blocks * tile.code_lines);
  for (size_t block = 0; block < tile.blocks; ++block) {
    const size_t first = block * kBlockRows;
    int32x4_t dots[kQueries][kQuarters];
    SumBlock(queries, tile.codes(block), tile.code_lines, ahead, dots);
#pragma GCC unroll 6
    for (size_t q = 0; q < kQueries; ++q) {
      uint32x4_t bits = vdupq_n_u32(0);
#pragma GCC unroll 4
      for (size_t p = 0; p < kQuarters; ++p) {
        const size_t row = p * kQuarterRows;
        const float32x4_t score =
            vcvtq_f32_s32(dots[q][p]) * vld1q_f32(tile.steps(block) + row) * queries[q].weight +
            vld1q_f32(tile.biases(block) + row) + queries[q].offset;
        vst1q_f32(scores + q * stride + first + row, score);
        bits |= vcleq_f32(score, vdupq_n_f32(queries[q].bound)) &
                (uint32x4_t{1, 2, 4, 8} << p * kQuarterRows);
      }
      passed[q] |= uint64_t{vaddvq_u32(bits)} << first;
    }
  }
}

void ScoreTile(const TileQuery* queries, size_t query_count, const Tile& tile, float* scores,
               size_t stride, uint64_t* passed) {
  WithCount<kTileQueries>(query_count, [&]<size_t kQueries>() {
    ScoreBlocks<kQueries>(queries, tile, scores, stride, passed);
  });
}

}  // namespace

const Kernels kNeonKernels = HighwayKernels("neon", ScoreTile);

}  // namespace lakevec

#endif
