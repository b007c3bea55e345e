// The tile kernel for x86 without VNNI, in registers of 32 or 64 bytes. It scores one block at a
// time, and sums each band in 16 bits: see tile.h.
#pragma once

#include <immintrin.h>

#include "lakevec/simd/float_kernels_inl.h"
#include "lakevec/simd/tile_shapes_inl.h"

namespace lakevec {
namespace {

// Sums in the intrinsics' own types would make GCC 12 copy each between registers on every pass.
using Int16s = uint16_t __attribute__((vector_size(sizeof(Ints))));

// MultiplyBytes multiplies unsigned by signed bytes, and adds adjacent products into 16 bits.
// AddPairs adds adjacent 16-bit sums into 32 bits.
#if HWY_TARGET == HWY_AVX2
HWY_INLINE Int16s MultiplyBytes(Ints a, Ints b) {
  return Int16s(_mm256_maddubs_epi16(a.raw, b.raw));
}
HWY_INLINE Ints AddPairs(Int16s v) { return {_mm256_madd_epi16(__m256i(v), _mm256_set1_epi16(1))}; }
#else
HWY_INLINE Int16s MultiplyBytes(Ints a, Ints b) {
  return Int16s(_mm512_maddubs_epi16(a.raw, b.raw));
}
HWY_INLINE Ints AddPairs(Int16s v) { return {_mm512_madd_epi16(__m512i(v), _mm512_set1_epi16(1))}; }
#endif

constexpr size_t kParts = kBlockRows / kLanes;  // The registers that a group fills.
// With few queries the kernel waits for memory, and the hardware's prefetch stops at each page.
constexpr size_t kPrefetchBytes = 1024;

// Adds one line's products to `lanes`.
template <size_t kQueries>
HWY_INLINE void AddLine(const TileQuery* queries, const uint8_t* block, size_t line,
                        Int16s (&lanes)[kQueries][kParts]) {
  const uint8_t* codes = block + line * kLineBytes;
  __builtin_prefetch(codes + kPrefetchBytes);
  Ints rows[kParts];
#pragma GCC unroll 2
  for (size_t p = 0; p < kParts; ++p) {
    rows[p] = hn::LoadU(kInts, reinterpret_cast<const int32_t*>(codes) + p * kLanes);
  }
#pragma GCC unroll 6
  for (size_t q = 0; q < kQueries; ++q) {
    const Ints query = hn::Set(kInts, FourCodes(queries[q], line));
#pragma GCC unroll 2
    for (size_t p = 0; p < kParts; ++p) {
      lanes[q][p] += MultiplyBytes(rows[p], query);
      // Otherwise GCC adds the lines' products to each other first, and runs out of registers.
      asm("" : "+v"(lanes[q][p]));
    }
  }
}

// Adds one band's dot products to `dots`. Each lane starts from what cancels kRowZero, since it
// could overflow without that.
template <size_t kQueries>
HWY_INLINE void AddBand(const TileQuery* queries, const uint8_t* block, size_t lines, size_t band,
                        Ints (&dots)[kQueries][kParts]) {
  // With few sums, each addition would wait for the last.
  constexpr size_t kChains = kQueries * kParts < 4 ? 2 : 1;
  constexpr size_t kStepLines = CodeLines(1);
  Int16s lanes[kChains][kQueries][kParts];
#pragma GCC unroll 6
  for (size_t q = 0; q < kQueries; ++q) {
    const auto sums = Int16s(hn::Set(kInts, FourCodes(queries[q], lines + band)).raw);
#pragma GCC unroll 2
    for (size_t p = 0; p < kParts; ++p) {
      lanes[kChains - 1][q][p] = Int16s{};
      lanes[0][q][p] = -(sums * uint16_t{kRowZero});
    }
  }
  const size_t end = HWY_MIN(lines, (band + 1) * kBandGroups);
  for (size_t line = band * kBandGroups; line < end; line += kStepLines) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kStepLines; ++i) AddLine(queries, block, line + i, lanes[i % kChains]);
  }
#pragma GCC unroll 6
  for (size_t q = 0; q < kQueries; ++q) {
#pragma GCC unroll 2
    for (size_t p = 0; p < kParts; ++p) {
      if constexpr (kChains == 2) lanes[0][q][p] += lanes[1][q][p];
      dots[q][p] = hn::Add(dots[q][p], AddPairs(lanes[0][q][p]));
    }
  }
}

template <size_t kQueries>
void ScoreBlocks(const TileQuery* shared, const Tile tile, float* scores, size_t stride,
                 uint64_t* passed) {
  TileQuery queries[kQueries];  // A copy that the stores below cannot alias.
  for (size_t q = 0; q < kQueries; ++q) {
    queries[q] = shared[q];
    passed[q] = 0;
  }
  const size_t bands = (tile.code_lines + kBandGroups - 1) / kBandGroups;
  Lookahead ahead(tile, tile.blocks * bands);
  for (size_t block = 0; block < tile.blocks; ++block) {
    Ints dots[kQueries][kParts];
    for (size_t q = 0; q < kQueries; ++q) {
      for (Ints& dot : dots[q]) dot = hn::Zero(kInts);
    }
    for (size_t band = 0; band < bands; ++band) {
      ahead.Step();
      AddBand(queries, tile.codes(block), tile.code_lines, band, dots);
    }
    for (size_t p = 0; p < kParts; ++p) {
      const size_t row = block * kBlockRows + p * kLanes;
      const Floats steps = hn::LoadU(kFloats, tile.steps(block) + p * kLanes);
      const Floats biases = hn::LoadU(kFloats, tile.biases(block) + p * kLanes);
      for (size_t q = 0; q < kQueries; ++q) {
        const Floats score =
            hn::ConvertTo(kFloats, dots[q][p]) * steps * hn::Set(kFloats, queries[q].weight) +
            biases + hn::Set(kFloats, queries[q].offset);
        hn::StoreU(score, kFloats, scores + q * stride + row);
        uint64_t within = 0;
        hn::StoreMaskBits(kFloats, hn::Le(score, hn::Set(kFloats, queries[q].bound)),
                          reinterpret_cast<uint8_t*>(&within));
        passed[q] |= within << row;
      }
    }
  }
}

void ScoreTileMaddubs(const TileQuery* queries, size_t query_count, const Tile& tile, float* scores,
                      size_t stride, uint64_t* passed) {
  WithCount<kTileQueries>(query_count, [&]<size_t kQueries>() {
    ScoreBlocks<kQueries>(queries, tile, scores, stride, passed);
  });
}

}  // namespace
}  // namespace lakevec
