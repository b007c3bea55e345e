// The tile kernel for AVX-512 VNNI. A group is one register, and up to 6 queries by 4 blocks are
// summed in 24 of them.
//
// The includer supplies the intrinsics: <immintrin.h>, or an emulation in the tests, which can
// then check this kernel on any CPU.
#pragma once

#include "lakevec/simd/tile.h"
#include "lakevec/simd/tile_shapes_inl.h"

namespace lakevec {
namespace {

// Sums of type __m512i would make GCC 12 copy each of them between registers on every pass.
using Int32s = int32_t __attribute__((vector_size(64)));

template <size_t kQueries, size_t kBlocks>
void ScoreBlocksVnni(const TileQuery* queries, const Tile& tile, float* scores, size_t stride,
                     uint64_t* passed) {
  Int32s dots[kQueries][kBlocks] = {};
  Lookahead ahead(tile, tile.code_lines);
  for (size_t line = 0; line < tile.code_lines; ++line) {
    ahead.Step();
    __m512i rows[kBlocks];
#pragma GCC unroll 4
    for (size_t b = 0; b < kBlocks; ++b) {
      rows[b] = _mm512_loadu_si512(tile.codes(b) + line * kLineBytes);
    }
#pragma GCC unroll 6
    for (size_t q = 0; q < kQueries; ++q) {
      const __m512i query = _mm512_set1_epi32(FourCodes(queries[q], line));
#pragma GCC unroll 4
      for (size_t b = 0; b < kBlocks; ++b) {
        dots[q][b] = Int32s(_mm512_dpbusd_epi32(__m512i(dots[q][b]), rows[b], query));
      }
    }
  }

#pragma GCC unroll 6
  for (size_t q = 0; q < kQueries; ++q) {
    const TileQuery query = queries[q];
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t b = 0; b < kBlocks; ++b) {
      const Int32s dot = dots[q][b] + query.start;
      const __m512 score =
          __builtin_convertvector(dot, __m512) * _mm512_loadu_ps(tile.steps(b)) * query.weight +
          _mm512_loadu_ps(tile.biases(b)) + query.offset;
      _mm512_storeu_ps(scores + q * stride + b * kBlockRows, score);
      const uint64_t within = _mm512_cmp_ps_mask(score, _mm512_set1_ps(query.bound), _CMP_LE_OQ);
      bits |= within << b * kBlockRows;
    }
    passed[q] = bits;
  }
}

void ScoreTileVnni(const TileQuery* queries, size_t query_count, const Tile& tile, float* scores,
                   size_t stride, uint64_t* passed) {
  WithCount<kTileQueries>(query_count, [&]<size_t kQueries>() {
    WithCount<kTileBlocks>(tile.blocks, [&]<size_t kBlocks>() {
      ScoreBlocksVnni<kQueries, kBlocks>(queries, Tile(tile), scores, stride, passed);
    });
  });
}

}  // namespace
}  // namespace lakevec
