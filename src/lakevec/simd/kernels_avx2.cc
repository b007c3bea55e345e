#if defined(__x86_64__)

#include <immintrin.h>

#include "lakevec/simd/highway_table_inl.h"
#include "lakevec/simd/kernel_tables.h"
#include "lakevec/simd/with_count_inl.h"

namespace lakevec {
namespace {

static_assert(HWY_TARGET == HWY_AVX2);

constexpr size_t kHalves = 2;  // A group fills two registers.
constexpr size_t kHalfRows = kBlockRows / kHalves;

// Sums of type __m256i would make GCC 12 copy each of them between registers on every pass.
using Int16s = uint16_t __attribute__((vector_size(32)));

__m256i LoadHalf(const int8_t* group, size_t half) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(group) + half);
}

// Adds one segment's dot products to `dots`. They are summed in 16 bits: see tile.h.
template <size_t kQueries>
HWY_INLINE void AddSegment(const int8_t* const* queries, size_t begin, size_t end,
                           const int8_t* codes, __m256i (&dots)[kQueries][kHalves]) {
  Int16s lanes[kQueries][kHalves];
  for (size_t h = 0; h < kHalves; ++h) {
    const __m256i start =
        _mm256_mullo_epi16(LoadHalf(codes, h), _mm256_set1_epi16(-kQueryCodes.zero));
    for (size_t q = 0; q < kQueries; ++q) lanes[q][h] = Int16s(start);
  }
#pragma GCC unroll 4
  for (size_t group = begin; group < end; ++group) {
    codes += kGroupBytes;
    const __m256i rows[kHalves] = {LoadHalf(codes, 0), LoadHalf(codes, 1)};
    for (size_t q = 0; q < kQueries; ++q) {
      const __m256i query =
          _mm256_broadcastd_epi32(_mm_loadu_si32(queries[q] + group * kGroupDims));
      for (size_t h = 0; h < kHalves; ++h) {
        lanes[q][h] += Int16s(_mm256_maddubs_epi16(query, rows[h]));
      }
    }
  }
  for (size_t q = 0; q < kQueries; ++q) {
    for (size_t h = 0; h < kHalves; ++h) {
      dots[q][h] = _mm256_add_epi32(dots[q][h],
                                    _mm256_madd_epi16(__m256i(lanes[q][h]), _mm256_set1_epi16(1)));
    }
  }
}

template <size_t kQueries>
void ScoreBlocks(const TileQuery* queries, const Tile& tile, float* scores, size_t stride,
                 uint64_t* passed) {
  const int8_t* query_codes[kQueries];
  for (size_t q = 0; q < kQueries; ++q) {
    query_codes[q] = queries[q].codes;
    passed[q] = 0;
  }
  for (size_t block = 0; block < tile.blocks; ++block) {
    __m256i dots[kQueries][kHalves] = {};
    const int8_t* codes = tile.codes + block * tile.block_bytes;
    for (size_t begin = 0; begin < tile.groups; begin += kSegmentGroups) {
      AddSegment(query_codes, begin, HWY_MIN(tile.groups, begin + kSegmentGroups), codes, dots);
      codes += (1 + kSegmentGroups) * kGroupBytes;
    }
    for (size_t h = 0; h < kHalves; ++h) {
      const size_t row = block * kBlockRows + h * kHalfRows;
      const __m256 steps = _mm256_loadu_ps(tile.steps + row);
      const __m256 biases = _mm256_loadu_ps(tile.biases + row);
      for (size_t q = 0; q < kQueries; ++q) {
        const __m256 score =
            _mm256_cvtepi32_ps(dots[q][h]) * steps * queries[q].weight + biases + queries[q].offset;
        _mm256_storeu_ps(scores + q * stride + row, score);
        const __m256 within = _mm256_cmp_ps(score, _mm256_set1_ps(queries[q].bound), _CMP_LE_OQ);
        passed[q] |= static_cast<uint64_t>(_mm256_movemask_ps(within)) << row;
      }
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

const Kernels kAvx2Kernels = HighwayKernels("avx2", ScoreTile);

}  // namespace lakevec

#endif
