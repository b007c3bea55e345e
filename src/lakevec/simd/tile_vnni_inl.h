// The tile kernel for AVX-512 VNNI. A group is one register, and up to 6 queries by 4 blocks are
// summed in 24 of them.
//
// The includer supplies the intrinsics: <immintrin.h>, or an emulation in the tests, which can
// then check this kernel on any CPU.
#pragma once

#include "lakevec/simd/tile.h"
#include "lakevec/simd/with_count_inl.h"

namespace lakevec {
namespace {

// Sums of type __m512i would make GCC 12 copy each of them between registers on every pass.
using Int32s = int32_t __attribute__((vector_size(64)));

template <size_t kQueries, size_t kBlocks>
void ScoreBlocksVnni(const TileQuery* queries, const Tile& tile, float* scores, size_t stride,
                     uint64_t* passed) {
  // The lane sums give each row's correction for the queries' zero point.
  const size_t bands = (tile.groups + kBandGroups - 1) / kBandGroups;
  Int32s dots[kQueries][kBlocks];
#pragma GCC unroll 4
  for (size_t b = 0; b < kBlocks; ++b) {
    __m512i start = _mm512_setzero_si512();
    for (size_t s = 0; s < bands; ++s) {
      const __m512i sums = _mm512_loadu_si512(tile.codes + b * tile.block_bytes +
                                              s * (1 + kBandGroups) * kGroupBytes);
      start =
          _mm512_add_epi32(start, _mm512_madd_epi16(sums, _mm512_set1_epi16(-kQueryCodes.zero)));
    }
#pragma GCC unroll 6
    for (size_t q = 0; q < kQueries; ++q) dots[q][b] = Int32s(start);
  }

  for (size_t group = 0; group < tile.groups; ++group) {
    const int8_t* codes = tile.codes + (group + group / kBandGroups + 1) * kGroupBytes;
    __m512i rows[kBlocks];
    for (size_t b = 0; b < kBlocks; ++b) rows[b] = _mm512_loadu_si512(codes + b * tile.block_bytes);
#pragma GCC unroll 6
    for (size_t q = 0; q < kQueries; ++q) {
      int32_t four = 0;
      __builtin_memcpy(&four, queries[q].codes + group * kGroupDims, kGroupDims);
      const __m512i query = _mm512_set1_epi32(four);
#pragma GCC unroll 4
      for (size_t b = 0; b < kBlocks; ++b) {
        dots[q][b] = Int32s(_mm512_dpbusd_epi32(__m512i(dots[q][b]), query, rows[b]));
      }
    }
  }

#pragma GCC unroll 6
  for (size_t q = 0; q < kQueries; ++q) {
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t b = 0; b < kBlocks; ++b) {
      const size_t row = b * kBlockRows;
      const __m512 score = __builtin_convertvector(dots[q][b], __m512) *
                               _mm512_loadu_ps(tile.steps + row) * queries[q].weight +
                           _mm512_loadu_ps(tile.biases + row) + queries[q].offset;
      _mm512_storeu_ps(scores + q * stride + row, score);
      const __m512 bound = _mm512_set1_ps(queries[q].bound);
      bits |= static_cast<uint64_t>(_mm512_cmp_ps_mask(score, bound, _CMP_LE_OQ)) << row;
    }
    passed[q] = bits;
  }
}

void ScoreTileVnni(const TileQuery* queries, size_t query_count, const Tile& tile, float* scores,
                   size_t stride, uint64_t* passed) {
  WithCount<kTileQueries>(query_count, [&]<size_t kQueries>() {
    WithCount<kTileBlocks>(tile.blocks, [&]<size_t kBlocks>() {
      ScoreBlocksVnni<kQueries, kBlocks>(queries, tile, scores, stride, passed);
    });
  });
}

}  // namespace
}  // namespace lakevec
