// The kernel that scores sign codes, written once with Highway: see signs.h.
#pragma once

#include "lakevec/simd/float_kernels_inl.h"
#include "lakevec/simd/tile_shapes_inl.h"

namespace lakevec {
namespace {

constexpr hn::Repartition<uint8_t, decltype(kFloats)> kBytes;
constexpr hn::Repartition<uint16_t, decltype(kFloats)> kWords;
using Bytes = hn::Vec<decltype(kBytes)>;
using Words = hn::Vec<decltype(kWords)>;
constexpr size_t kRegisterBytes = hn::MaxLanes(kBytes);

// Makes the compiler compute a value here, into a register. Otherwise GCC 12 loads it again for
// each use, or reorders a sum until its terms spill.
HWY_INLINE Bytes InRegister(Bytes bytes) {
#if HWY_ARCH_X86
  asm("" : "+v"(bytes.raw));
#endif
  return bytes;
}

// Scores the rows from `row` on whose sums are in the low or the high half of each of `pairs`, and
// returns a bit for each that passes.
template <typename Tag>
HWY_INLINE uint32_t FinishRows(Tag /*words*/, hn::Vec<Tag> pairs, const SignQuery& query,
                               const uint32_t* factors, size_t row, float* scores) {
  constexpr hn::Repartition<uint32_t, Tag> units;
  constexpr hn::Repartition<float, Tag> floats;
  const auto finish = [&](hn::Vec<decltype(units)> sums, size_t at) {
    const auto sum =
        hn::ConvertTo(floats, hn::BitCast(hn::RebindToSigned<decltype(units)>(), sums));
    const auto own = hn::LoadU(units, factors + at);
    const auto step = hn::BitCast(floats, own & hn::Set(units, kStepBits));
    const auto bias = hn::BitCast(floats, hn::ShiftLeft<16>(own));
    const auto score =
        hn::MulAdd(hn::MulAdd(sum, hn::Set(floats, query.weight), hn::Set(floats, query.lift)),
                   step, bias + hn::Set(floats, query.offset));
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
                                const SignQuery& query, const uint32_t* factors, float* scores) {
  if constexpr (sizeof(even) == 64) {
    const hn::Half<Tag> half;
    return FinishBlock(half, hn::LowerHalf(half, even) + hn::UpperHalf(half, even),
                       hn::LowerHalf(half, odd) + hn::UpperHalf(half, odd), query, factors, scores);
  } else if constexpr (sizeof(even) == 32) {
    const auto sums =
        hn::ConcatUpperLower(words, odd, even) + hn::ConcatLowerUpper(words, odd, even);
    return FinishRows(words, sums, query, factors, 0, scores);
  } else {
    return FinishRows(words, even, query, factors, 0, scores) |
           FinishRows(words, odd, query, factors, kBlockRows / 4, scores);
  }
}

// Scores kBlocks blocks from `first` on for kQueries queries. The blocks share the loads of a
// query's tables, and the queries the unpacking of a block's signs. Sum i is for query i / kBlocks
// and block i % kBlocks.
template <size_t kQueries, size_t kBlocks>
HWY_INLINE void ScoreSignBlocks(const SignQuery* queries, const Tile& tile, size_t first,
                                const uint8_t*& ahead, float* scores, size_t stride,
                                PassedRows*& passed) {
  constexpr size_t kSums = kQueries * kBlocks;
  const size_t bytes = tile.code_lines * kLineBytes;
  const Bytes nibble = hn::Set(kBytes, kTableEntries - 1);
  // A word of `mixed` sums an even byte and 256 times an odd one, and `odd` the odd one alone.
  Words mixed[kSums];
  Words odd[kSums];
  for (size_t i = 0; i < kSums; ++i) mixed[i] = odd[i] = hn::Zero(kWords);
  for (size_t at = 0; at < bytes; at += 2 * kRegisterBytes) {
    // Prefetching twice as fast as we read also covers a next list that is longer.
    if (ahead < tile.ahead + tile.ahead_lines * kLineBytes) {
      for (size_t i = 0; i < 4 * kBlocks * kRegisterBytes; i += kLineBytes, ahead += kLineBytes) {
        __builtin_prefetch(ahead);
      }
    }
    Bytes four[kSums];
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; ++half) {
      const size_t offset = at + half * kRegisterBytes;
#pragma GCC unroll 4
      for (size_t b = 0; b < kBlocks; ++b) {
        const Bytes signs = InRegister(hn::LoadU(kBytes, SignBlock(tile, first + b) + offset));
        const Bytes low = signs & nibble;
        const Bytes high = hn::ShiftRight<kTableDims>(signs);
#pragma GCC unroll 4
        for (size_t q = 0; q < kQueries; ++q) {
          const uint8_t* const tables = queries[q].tables + offset;
          const Bytes two = hn::TableLookupBytes(hn::LoadU(kBytes, tables), low) +
                            hn::TableLookupBytes(hn::LoadU(kBytes, tables + bytes), high);
          four[q * kBlocks + b] = InRegister(half == 0 ? two : four[q * kBlocks + b] + two);
        }
      }
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < kSums; ++i) {
      mixed[i] += hn::BitCast(kWords, four[i]);
      odd[i] += hn::ShiftRight<8>(hn::BitCast(kWords, four[i]));
    }
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < kSums; ++i) {
    const size_t block = first + i % kBlocks;
    const size_t place = i / kBlocks * stride + block * kBlockRows;
    const auto* factors = reinterpret_cast<const uint32_t*>(SignBlock(tile, block) + bytes);
    const uint32_t bits = FinishBlock(kWords, mixed[i] - hn::ShiftLeft<8>(odd[i]), odd[i],
                                      queries[i / kBlocks], factors, scores + place);
    // The entry is always written, and kept only if a row passed, which needs no branch.
    *passed = {static_cast<uint32_t>(place), bits};
    passed += bits != 0 ? 1 : 0;
  }
}

// Takes kBlocks blocks at a time, and then the rest together. Returns the new end of `passed`.
template <size_t kQueries, size_t kBlocks>
HWY_INLINE PassedRows* ScoreSignsFrom(size_t block, const SignQuery* queries, const Tile& tile,
                                      const uint8_t* ahead, float* scores, size_t stride,
                                      PassedRows* passed) {
  for (; block + kBlocks <= tile.blocks; block += kBlocks) {
    ScoreSignBlocks<kQueries, kBlocks>(queries, tile, block, ahead, scores, stride, passed);
  }
  if constexpr (kBlocks > 1) {
    return ScoreSignsFrom<kQueries, kBlocks - 1>(block, queries, tile, ahead, scores, stride,
                                                 passed);
  }
  return passed;
}

// Without `__restrict`, each store of scores would make the compiler load the arguments again.
HWY_FLATTEN size_t ScoreSigns(const SignQuery* __restrict queries, size_t query_count,
                              const Tile& __restrict tile, float* __restrict scores, size_t stride,
                              PassedRows* __restrict passed) {
  const PassedRows* end = passed;
  WithCount<kSignQueries>(query_count, [&]<size_t kQueries>() {
    // These shapes fill the 16 registers of AVX2.
    constexpr size_t kBlocks = kQueries == 1 ? 3 : kSignQueries / kQueries;
    end = ScoreSignsFrom<kQueries, kBlocks>(0, queries, tile, tile.ahead, scores, stride, passed);
  });
  return end - passed;
}

}  // namespace
}  // namespace lakevec
