// The kernel that scores sign codes, written once with Highway: see signs.h.
#pragma once

#include "lakevec/simd/float_kernels_inl.h"

namespace lakevec {
namespace {

constexpr hn::Repartition<uint8_t, decltype(kFloats)> kBytes;
constexpr hn::Repartition<uint16_t, decltype(kFloats)> kWords;
using Bytes = hn::Vec<decltype(kBytes)>;
using Words = hn::Vec<decltype(kWords)>;
constexpr size_t kRegisterBytes = hn::MaxLanes(kBytes);

// Without the empty statement, GCC 12 loads the value again for each use.
HWY_INLINE Bytes LoadOnce(const uint8_t* from) {
  Bytes bytes = hn::LoadU(kBytes, from);
#if HWY_ARCH_X86
  asm("" : "+v"(bytes.raw));
#endif
  return bytes;
}

// Scores the rows from `row` on whose sums are in the low or the high half of each of `pairs`, and
// returns a bit for each that passes.
template <typename Tag>
HWY_INLINE uint32_t FinishRows(Tag /*words*/, hn::Vec<Tag> pairs, const SignQuery& query,
                               const float* steps, size_t row, float* scores) {
  constexpr hn::Repartition<uint32_t, Tag> units;
  constexpr hn::Repartition<float, Tag> floats;
  const auto finish = [&](hn::Vec<decltype(units)> sums, size_t at) {
    const auto sum =
        hn::ConvertTo(floats, hn::BitCast(hn::RebindToSigned<decltype(units)>(), sums));
    const auto score =
        hn::MulAdd(hn::MulAdd(sum, hn::Set(floats, query.weight), hn::Set(floats, query.lift)),
                   hn::LoadU(floats, steps + at),
                   hn::LoadU(floats, steps + kBlockRows + at) + hn::Set(floats, query.offset));
    hn::StoreU(score, floats, scores + at);
    uint8_t within = 0;
    hn::StoreMaskBits(floats, hn::Le(score, hn::Set(floats, query.bound)), &within);
    return uint32_t{within} << at;
  };
  const auto both = hn::BitCast(units, pairs);
  return finish(both & hn::Set(units, 0xFFFF), row) |
         finish(hn::ShiftRight<16>(both), row + kBlockRows / 2);
}

// `even` and `odd` have partial sums for the even and the odd bytes of an octet, in each 128 bits.
template <typename Tag>
HWY_INLINE uint32_t FinishBlock(Tag words, hn::Vec<Tag> even, hn::Vec<Tag> odd,
                                const SignQuery& query, const float* steps, float* scores) {
  if constexpr (sizeof(even) == 64) {
    const hn::Half<Tag> half;
    return FinishBlock(half, hn::LowerHalf(half, even) + hn::UpperHalf(half, even),
                       hn::LowerHalf(half, odd) + hn::UpperHalf(half, odd), query, steps, scores);
  } else if constexpr (sizeof(even) == 32) {
    const auto sums =
        hn::ConcatUpperLower(words, odd, even) + hn::ConcatLowerUpper(words, odd, even);
    return FinishRows(words, sums, query, steps, 0, scores);
  } else {
    return FinishRows(words, even, query, steps, 0, scores) |
           FinishRows(words, odd, query, steps, kBlockRows / 4, scores);
  }
}

// Scores kBlocks blocks together, so that they share the loads of the query's tables.
template <size_t kBlocks>
HWY_INLINE void ScoreSignBlocks(const SignQuery& query, const Tile& tile, size_t first,
                                const uint8_t*& ahead, float* scores, uint16_t* passed) {
  const size_t bytes = tile.code_lines * kLineBytes;
  const Bytes nibble = hn::Set(kBytes, kTableEntries - 1);
  // A word of `mixed` sums an even byte and 256 times an odd one, and `odd` the odd one alone.
  Words mixed[kBlocks];
  Words odd[kBlocks];
  for (size_t b = 0; b < kBlocks; ++b) mixed[b] = odd[b] = hn::Zero(kWords);
  for (size_t at = 0; at < bytes; at += 2 * kRegisterBytes) {
    // Prefetching twice as fast as we read also covers a next list that is longer.
    if (ahead < tile.ahead + tile.ahead_lines * kLineBytes) {
      for (size_t i = 0; i < 4 * kBlocks * kRegisterBytes; i += kLineBytes, ahead += kLineBytes) {
        __builtin_prefetch(ahead);
      }
    }
    Bytes four[kBlocks];
#pragma GCC unroll 2
    for (size_t i = 0; i < 2; ++i) {
      const size_t offset = at + i * kRegisterBytes;
      const Bytes low = LoadOnce(query.tables + offset);
      const Bytes high = LoadOnce(query.tables + bytes + offset);
#pragma GCC unroll 2
      for (size_t b = 0; b < kBlocks; ++b) {
        const Bytes signs = LoadOnce(tile.codes(first + b) + offset);
        const Bytes two = hn::TableLookupBytes(low, signs & nibble) +
                          hn::TableLookupBytes(high, hn::ShiftRight<kTableDims>(signs));
        four[b] = i == 0 ? two : four[b] + two;
      }
    }
#pragma GCC unroll 2
    for (size_t b = 0; b < kBlocks; ++b) {
      mixed[b] += hn::BitCast(kWords, four[b]);
      odd[b] += hn::ShiftRight<8>(hn::BitCast(kWords, four[b]));
    }
  }
#pragma GCC unroll 2
  for (size_t b = 0; b < kBlocks; ++b) {
    const size_t block = first + b;
    passed[block] = FinishBlock(kWords, mixed[b] - hn::ShiftLeft<8>(odd[b]), odd[b], query,
                                tile.steps(block), scores + block * kBlockRows);
  }
}

// Without `__restrict`, each store of scores would make the compiler load the arguments again.
HWY_FLATTEN void ScoreSigns(const SignQuery& __restrict query, const Tile& __restrict tile,
                            float* __restrict scores, uint16_t* __restrict passed) {
  const uint8_t* ahead = tile.ahead;
  size_t block = 0;
  for (; block + 2 <= tile.blocks; block += 2) {
    ScoreSignBlocks<2>(query, tile, block, ahead, scores, passed);
  }
  if (block < tile.blocks) ScoreSignBlocks<1>(query, tile, block, ahead, scores, passed);
}

}  // namespace
}  // namespace lakevec
