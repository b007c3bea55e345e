// The tile kernel for x86 without VNNI, in registers of 32 or 64 bytes. It scores one block at a
// time, and sums each band in 16 bits: see tile.h.
#pragma once

#include <immintrin.h>

#include "lakevec/simd/float_kernels_inl.h"
#include "lakevec/simd/with_count_inl.h"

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
constexpr size_t kPrefetchBytes = 2048;

HWY_INLINE Ints LoadPart(const int8_t* group, size_t part) {
  return hn::LoadU(kInts, reinterpret_cast<const int32_t*>(group) + part * kLanes);
}

// Adds one band's dot products to `dots`.
template <size_t kQueries>
HWY_INLINE void AddBand(const int8_t* const* queries, size_t begin, size_t end, const int8_t* codes,
                        Ints (&dots)[kQueries][kParts]) {
  Int16s lanes[kQueries][kParts];
  for (size_t p = 0; p < kParts; ++p) {
    const Int16s start = Int16s(LoadPart(codes, p).raw) * static_cast<uint16_t>(-kQueryCodes.zero);
    for (size_t q = 0; q < kQueries; ++q) lanes[q][p] = start;
  }
#pragma GCC unroll 4
  for (size_t group = begin; group < end; ++group) {
    codes += kGroupBytes;
    __builtin_prefetch(codes + kPrefetchBytes);
    Ints rows[kParts];
    for (size_t p = 0; p < kParts; ++p) rows[p] = LoadPart(codes, p);
    for (size_t q = 0; q < kQueries; ++q) {
      int32_t four = 0;
      __builtin_memcpy(&four, queries[q] + group * kGroupDims, kGroupDims);
      const Ints query = hn::Set(kInts, four);
      for (size_t p = 0; p < kParts; ++p) lanes[q][p] += MultiplyBytes(query, rows[p]);
    }
  }
  for (size_t q = 0; q < kQueries; ++q) {
    for (size_t p = 0; p < kParts; ++p) dots[q][p] = hn::Add(dots[q][p], AddPairs(lanes[q][p]));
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
    Ints dots[kQueries][kParts] = {};
    const int8_t* codes = tile.codes + block * tile.block_bytes;
    for (size_t begin = 0; begin < tile.groups; begin += kBandGroups) {
      AddBand(query_codes, begin, HWY_MIN(tile.groups, begin + kBandGroups), codes, dots);
      codes += (1 + kBandGroups) * kGroupBytes;
    }
    for (size_t p = 0; p < kParts; ++p) {
      const size_t row = block * kBlockRows + p * kLanes;
      const Floats steps = hn::LoadU(kFloats, tile.steps + row);
      const Floats biases = hn::LoadU(kFloats, tile.biases + row);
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
