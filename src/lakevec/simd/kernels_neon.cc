// The tile kernel for NEON with the dot-product extension. A group is four registers of four rows,
// and up to 6 queries by one block are summed in 24 registers.
#if defined(__aarch64__)

#include <arm_neon.h>

#include "lakevec/simd/highway_table_inl.h"
#include "lakevec/simd/kernel_tables.h"
#include "lakevec/simd/with_count_inl.h"

namespace lakevec {
namespace {

static_assert(HWY_TARGET == HWY_NEON);

constexpr size_t kQuarters = 4;
constexpr size_t kQuarterRows = kBlockRows / kQuarters;

int8x16_t LoadQuarter(const int8_t* group, size_t quarter) {
  return vld1q_s8(group + 16 * quarter);
}

template <size_t kQueries>
HWY_INLINE void SumBlock(const TileQuery* queries, const int8_t* block, size_t groups,
                         int32x4_t (&dots)[kQueries][kQuarters]) {
  // The lane sums give each row's correction for the queries' zero point.
  for (size_t p = 0; p < kQuarters; ++p) {
    int32x4_t sums = vdupq_n_s32(0);
    for (size_t begin = 0; begin < groups; begin += kBandGroups) {
      const int8_t* first = block + (begin + begin / kBandGroups) * kGroupBytes;
      sums = vpadalq_s16(sums, vreinterpretq_s16_s8(LoadQuarter(first, p)));
    }
    for (size_t q = 0; q < kQueries; ++q) dots[q][p] = vmulq_n_s32(sums, -kQueryCodes.zero);
  }
  for (size_t group = 0; group < groups; ++group) {
    const int8_t* codes = block + (group + group / kBandGroups + 1) * kGroupBytes;
    int8x16_t rows[kQuarters];
    for (size_t p = 0; p < kQuarters; ++p) rows[p] = LoadQuarter(codes, p);
#pragma GCC unroll 6
    for (size_t q = 0; q < kQueries; ++q) {
      int32_t four = 0;
      __builtin_memcpy(&four, queries[q].codes + group * kGroupDims, kGroupDims);
      const int8x16_t query = vreinterpretq_s8_s32(vdupq_n_s32(four));
#pragma GCC unroll 4
      for (size_t p = 0; p < kQuarters; ++p) dots[q][p] = vdotq_s32(dots[q][p], rows[p], query);
    }
  }
}

template <size_t kQueries>
void ScoreBlocks(const TileQuery* queries, const Tile& tile, float* scores, size_t stride,
                 uint64_t* passed) {
  for (size_t q = 0; q < kQueries; ++q) passed[q] = 0;
  for (size_t first = 0; first < tile.blocks * kBlockRows; first += kBlockRows) {
    int32x4_t dots[kQueries][kQuarters];
    SumBlock(queries, tile.codes + first / kBlockRows * tile.block_bytes, tile.groups, dots);
#pragma GCC unroll 6
    for (size_t q = 0; q < kQueries; ++q) {
      uint32x4_t bits = vdupq_n_u32(0);
#pragma GCC unroll 4
      for (size_t p = 0; p < kQuarters; ++p) {
        const size_t row = first + p * kQuarterRows;
        const float32x4_t score =
            vcvtq_f32_s32(dots[q][p]) * vld1q_f32(tile.steps + row) * queries[q].weight +
            vld1q_f32(tile.biases + row) + queries[q].offset;
        vst1q_f32(scores + q * stride + row, score);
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
