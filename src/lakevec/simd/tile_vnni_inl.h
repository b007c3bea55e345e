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

template <CodeBits kBits>
inline __m512i LoadGroup(const uint8_t* line, size_t group) {
  const __m512i codes = _mm512_loadu_si512(line);
  if constexpr (kBits == kFullCodeBits) return codes;
  return __m512i(Int32s(codes) >> (group * kBits) & kLowCodes<kBits>);
}

template <CodeBits kBits, size_t kQueries, size_t kBlocks>
void ScoreBlocksVnni(const TileQuery* queries, const Tile& tile, float* scores, size_t stride,
                     uint64_t* passed) {
  constexpr size_t kLineGroups = kFullCodeBits / kBits;
  // With few sums, each multiply would wait for the last. The groups of a line then take turns.
  constexpr size_t kChains = kLineGroups > 1 && kQueries * kBlocks < 8 ? 2 : 1;
  Int32s dots[kChains][kQueries][kBlocks] = {};
  Lookahead ahead(tile, tile.code_lines);
  for (size_t line = 0; line < tile.code_lines; ++line) {
    ahead.Step();
#pragma GCC unroll 4
    for (size_t group = 0; group < kLineGroups; ++group) {
      __m512i rows[kBlocks];
#pragma GCC unroll 4
      for (size_t b = 0; b < kBlocks; ++b) {
        rows[b] = LoadGroup<kBits>(tile.codes(b) + line * kLineBytes, group);
      }
#pragma GCC unroll 6
      for (size_t q = 0; q < kQueries; ++q) {
        const __m512i query = _mm512_set1_epi32(FourCodes(queries[q], line * kLineGroups + group));
#pragma GCC unroll 4
        for (size_t b = 0; b < kBlocks; ++b) {
          Int32s& dot = dots[group % kChains][q][b];
          dot = Int32s(_mm512_dpbusd_epi32(__m512i(dot), rows[b], query));
        }
      }
    }
  }

#pragma GCC unroll 6
  for (size_t q = 0; q < kQueries; ++q) {
    const TileQuery query = queries[q];
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t b = 0; b < kBlocks; ++b) {
      Int32s dot = dots[0][q][b] + query.start;
      if constexpr (kChains == 2) dot += dots[1][q][b];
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
  WithCodeBits(tile.bits, [&]<CodeBits kBits>() {
    WithCount<kTileQueries>(query_count, [&]<size_t kQueries>() {
      WithCount<kTileBlocks>(tile.blocks, [&]<size_t kBlocks>() {
        ScoreBlocksVnni<kBits, kQueries, kBlocks>(queries, Tile(tile), scores, stride, passed);
      });
    });
  });
}

}  // namespace
}  // namespace lakevec
