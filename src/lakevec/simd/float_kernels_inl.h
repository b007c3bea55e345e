// The float32 kernels, written once with Highway for any register of 4 to 16 floats. Each table's
// file includes this and gets a private copy for its own instruction set.
#pragma once

#include <hwy/highway.h>

#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::Vec<hn::ScalableTag<float>>;
constexpr hn::ScalableTag<float> kFloats;
constexpr hn::RebindToSigned<decltype(kFloats)> kInts;
using Ints = hn::Vec<decltype(kInts)>;
constexpr size_t kLanes = hn::MaxLanes(kFloats);
static_assert(kLanes % kGroupDims == 0 && kBlockRows % kLanes == 0);

HWY_INLINE float Total(Floats v) { return hn::GetLane(hn::SumOfLanes(kFloats, v)); }

HWY_INLINE float Greatest(Floats v) { return hn::GetLane(hn::MaxOfLanes(kFloats, v)); }

// Sums the two lanes of tile.h separately. Elements 0 and 1 of every four receive the sum of all
// such elements, and elements 2 and 3 likewise.
HWY_INLINE Floats SumWithinLanes(Floats v) {
  v = hn::Add(v, hn::Shuffle2301(v));
  for (int distance = kGroupDims; distance < static_cast<int>(kLanes); distance *= 2) {
    const Ints partners = hn::Xor(hn::Iota(kInts, 0), hn::Set(kInts, distance));
    v = hn::Add(v, hn::TableLookupLanes(v, hn::IndicesFromVec(kFloats, partners)));
  }
  return v;
}

// Rounds to the nearest integer. Near 1.5 * 2^23 consecutive floats differ by one, so adding that
// constant leaves the rounded value in the low bits.
HWY_INLINE Ints RoundSmall(Floats v) {
  const Floats shift = hn::Set(kFloats, 0x1.8p23F);
  return hn::Sub(hn::BitCast(kInts, hn::Add(v, shift)), hn::BitCast(kInts, shift));
}

// Loads `count` floats from element `at`, at most kLanes of them, and pads with zeros.
HWY_INLINE Floats LoadSome(RawVector vector, size_t at, size_t count) {
  const auto* from = static_cast<const float*>(vector) + at;
  if (count == kLanes) return hn::LoadU(kFloats, from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2  // Masked loads do not fault on these targets.
  return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, from);
#else
  HWY_ALIGN float padded[kLanes] = {};
  __builtin_memcpy(padded, from, count * sizeof(float));
  return hn::Load(kFloats, padded);
#endif
}

// Calls step(at, count) over [begin, end), a register at a time. Only the last can be short.
template <typename Step>
HWY_INLINE void ForEachRegister(size_t begin, size_t end, Step step) {
  for (; begin + kLanes <= end; begin += kLanes) step(begin, kLanes);
  if (begin < end) step(begin, end - begin);
}

struct AddSquaredDifference {
  static HWY_INLINE Floats To(Floats sum, Floats query, Floats row) {
    const Floats difference = hn::Sub(query, row);
    return hn::MulAdd(difference, difference, sum);
  }
};
struct AddProduct {
  static HWY_INLINE Floats To(Floats sum, Floats query, Floats row) {
    return hn::MulAdd(query, row, sum);
  }
};

// Adds up the parts of a register, 128 bits each.
template <typename Tag>
HWY_INLINE auto FoldTo128Bits(Tag, hn::Vec<Tag> v) {
  if constexpr (sizeof(v) == 16) {
    return v;
  } else {
    const hn::Half<Tag> half;
    return FoldTo128Bits(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}

// In each 128 bits, adds the halves of `a`, and those of `b`, and interleaves them in `Unit`s.
template <typename Unit, typename Vector>
HWY_INLINE Vector ZipSums(Vector a, Vector b) {
  const hn::DFromV<Vector> tag;
  const hn::Repartition<Unit, decltype(tag)> units;
  const auto x = hn::BitCast(units, a);
  const auto y = hn::BitCast(units, b);
  return hn::Add(hn::BitCast(tag, hn::InterleaveLower(units, x, y)),
                 hn::BitCast(tag, hn::InterleaveUpper(units, x, y)));
}

// Stores the sum of each register's elements. Reducing four registers together takes a third of the
// instructions of reducing each alone.
template <typename Vector, size_t kCount, typename Element>
HWY_INLINE void StoreTotals(const Vector (&sums)[kCount], Element* out) {
  const auto sum = [&](size_t i) { return sums[HWY_MIN(i, kCount - 1)]; };
#pragma GCC unroll 2
  for (size_t i = 0; i < kCount; i += 4) {
    const Vector parts = ZipSums<uint64_t>(ZipSums<Element>(sum(i), sum(i + 1)),
                                           ZipSums<Element>(sum(i + 2), sum(i + 3)));
    Element totals[4];
    hn::StoreU(FoldTo128Bits(hn::DFromV<Vector>(), parts), hn::FixedTag<Element, 4>(), totals);
    __builtin_memcpy(out + i, totals, HWY_MIN(4, kCount - i) * sizeof(Element));
  }
}

// Scores kQueries queries against kRows rows. Each pair of a query and a row has one accumulator,
// so its result does not depend on kQueries or kRows. Without the pragmas, GCC 12 keeps the
// accumulators in memory outside the main loop.
template <typename Add, size_t kQueries, size_t kRows>
HWY_FLATTEN void Patch(const float* queries, const RawVector* rows, size_t dim, float* out,
                       size_t stride) {
  Floats sums[kQueries][kRows];
#pragma GCC unroll 8
  for (size_t q = 0; q < kQueries; ++q) {
#pragma GCC unroll 8
    for (size_t r = 0; r < kRows; ++r) sums[q][r] = hn::Zero(kFloats);
  }
  ForEachRegister(0, dim, [&](size_t at, size_t count) {
    Floats row[kRows];
#pragma GCC unroll 8
    for (size_t r = 0; r < kRows; ++r) row[r] = LoadSome(rows[r], at, count);
#pragma GCC unroll 8
    for (size_t q = 0; q < kQueries; ++q) {
      const Floats query = LoadSome(queries + q * dim, at, count);
#pragma GCC unroll 8
      for (size_t r = 0; r < kRows; ++r) sums[q][r] = Add::To(sums[q][r], query, row[r]);
    }
  });
#pragma GCC unroll 8
  for (size_t q = 0; q < kQueries; ++q) StoreTotals(sums[q], out + q * stride);
}

template <typename Add, size_t kQueries, size_t kRows>
void Strip(const float* queries, const RawVector* rows, size_t row_count, size_t dim, float* out,
           size_t stride) {
  size_t r = 0;
  for (; r + kRows <= row_count; r += kRows) {
    Patch<Add, kQueries, kRows>(queries, rows + r, dim, out + r, stride);
  }
  if constexpr (kRows > 1) {
    Strip<Add, kQueries, kRows - 1>(queries, rows + r, row_count - r, dim, out + r, stride);
  }
}

template <typename Add>
void Pairwise(const float* queries, size_t query_count, const RawVector* rows, size_t row_count,
              size_t dim, float* out) {
  // The largest square patch that fits in registers.
  constexpr size_t kSide = kLanes == 16 ? 4 : 3;
  size_t q = 0;
  for (; q + kSide <= query_count; q += kSide) {
    Strip<Add, kSide, kSide>(queries + q * dim, rows, row_count, dim, out + q * row_count,
                             row_count);
  }
  for (; q < query_count; ++q) {
    Strip<Add, 1, 8>(queries + q * dim, rows, row_count, dim, out + q * row_count, row_count);
  }
}

HWY_FLATTEN void SquaredNorms(const RawVector* rows, size_t row_count, size_t dim, float* out) {
  for (size_t r = 0; r < row_count; ++r) {
    Floats sum = hn::Zero(kFloats);
    Floats other = sum;  // Two chains hide the multiply-add's latency.
    ForEachRegister(0, dim, [&](size_t at, size_t count) {
      const Floats row = LoadSome(rows[r], at, count);
      const Floats next = hn::MulAdd(row, row, other);
      other = sum;
      sum = next;
    });
    out[r] = Total(hn::Add(sum, other));
  }
}

// Stores the first `count` codes as bytes, and returns the squares of all.
HWY_INLINE Ints StoreCodes(Ints codes, size_t count, int8_t* out) {
  const hn::Rebind<int8_t, decltype(kFloats)> bytes;
  int8_t narrow[kLanes];
  hn::StoreU(hn::DemoteTo(bytes, codes), bytes, narrow);
  __builtin_memcpy(out, narrow, count);
  return hn::Mul(codes, codes);
}

// Like StoreCodes for four full registers, which x86 narrows together with a third of the shuffles.
// The returned squares are partly summed, so only their total is meaningful.
HWY_INLINE Ints StoreFourCodes(const Ints (&codes)[4], int8_t* out) {
#if HWY_ARCH_X86
  const hn::Repartition<int16_t, decltype(kInts)> shorts;
  const hn::Repartition<int8_t, decltype(kInts)> bytes;
  const auto low = hn::ReorderDemote2To(shorts, codes[0], codes[1]).raw;
  const auto high = hn::ReorderDemote2To(shorts, codes[2], codes[3]).raw;
#if HWY_TARGET == HWY_AVX2
  const Ints mixed{_mm256_packs_epi16(low, high)};
  const Ints squares = Ints{_mm256_madd_epi16(low, low)} + Ints{_mm256_madd_epi16(high, high)};
#else
  const Ints mixed{_mm512_packs_epi16(low, high)};
  const Ints squares = Ints{_mm512_madd_epi16(low, low)} + Ints{_mm512_madd_epi16(high, high)};
#endif
  // Packing stays within each 128 bits, which now hold four codes of each register in turn.
  constexpr int kParts = kLanes / 4;
  int32_t order[kLanes];
  for (int i = 0; i < 4 * kParts; ++i) order[i] = i % kParts * 4 + i / kParts;
  const Ints ordered = hn::TableLookupLanes(mixed, hn::SetTableIndices(kInts, order));
  hn::StoreU(hn::BitCast(bytes, ordered), bytes, out);
#else
  Ints squares = hn::Zero(kInts);
  for (size_t i = 0; i < 4; ++i) {
    squares = hn::Add(squares, StoreCodes(codes[i], kLanes, out + i * kLanes));
  }
#endif
  return squares;
}

HWY_FLATTEN Quantized Quantize(const float* vector, const float* center, size_t dim,
                               CodeRange range, int8_t* codes) {
  const auto residual = [&](size_t at, size_t count) {
    return hn::Sub(LoadSome(vector, at, count), LoadSome(center, at, count));
  };

  // The first pass finds the largest magnitude and the largest squared norm of a lane (see tile.h),
  // which together decide the step.
  Floats magnitudes[] = {hn::Zero(kFloats), hn::Zero(kFloats)};
  Floats max_lanes = hn::Zero(kFloats);
  Floats total = hn::Zero(kFloats);
  for (size_t begin = 0; begin < dim; begin += kBandDims) {
    Floats squares[4];  // Separate chains hide latency, here and in `magnitudes`.
    for (Floats& chain : squares) chain = hn::Zero(kFloats);
    const auto add = [&](size_t chain, size_t at, size_t count) {
      const Floats value = residual(at, count);
      magnitudes[chain % 2] = hn::Max(magnitudes[chain % 2], hn::Abs(value));
      squares[chain] = hn::MulAdd(value, value, squares[chain]);
    };
    if (begin + kBandDims <= dim) {
#pragma GCC unroll 32
      for (size_t i = 0; i < kBandDims / kLanes; ++i) add(i % 4, begin + i * kLanes, kLanes);
    } else {
      ForEachRegister(begin, dim, [&](size_t at, size_t count) { add(0, at, count); });
    }
    const Floats lanes =
        SumWithinLanes(hn::Add(hn::Add(squares[0], squares[1]), hn::Add(squares[2], squares[3])));
    max_lanes = hn::Max(max_lanes, lanes);
    total = hn::Add(total, lanes);
  }
  const float check = Total(hn::Mul(total, hn::Zero(kFloats)));  // NaN unless all is finite.
  const float magnitude = Greatest(hn::Max(magnitudes[0], magnitudes[1]));
  const float step = check == 0 ? ChooseStep(magnitude, Greatest(max_lanes), range) : 0;
  if (step == 0) {
    __builtin_memset(codes, 0, dim);
    return {0, check};
  }

  const Floats inverse = hn::Set(kFloats, 1 / step);
  const auto round = [&](size_t at, size_t count) {
    return RoundSmall(hn::Mul(residual(at, count), inverse));
  };
  Ints squares = hn::Zero(kInts);
  size_t done = 0;
  for (; done + 4 * kLanes <= dim; done += 4 * kLanes) {
    const Ints four[] = {round(done, kLanes), round(done + kLanes, kLanes),
                         round(done + 2 * kLanes, kLanes), round(done + 3 * kLanes, kLanes)};
    squares = hn::Add(squares, StoreFourCodes(four, codes + done));
  }
  ForEachRegister(done, dim, [&](size_t at, size_t count) {
    squares = hn::Add(squares, StoreCodes(round(at, count), count, codes + at));
  });
  return {step, static_cast<float>(hn::GetLane(hn::SumOfLanes(kInts, squares))) * step * step};
}

// The products of kRows rows together, so that their sums do not wait for each other.
template <size_t kRows, typename Code>
HWY_INLINE void DotCodesOfRows(const Code* const* queries, const int8_t* const* rows, size_t dim,
                               int32_t* out) {
  constexpr hn::Repartition<int16_t, decltype(kInts)> shorts;
  const auto widen = [&]<typename T>(const T* some) {
    const auto codes = hn::LoadU(hn::Rebind<T, decltype(shorts)>(), some);
    if constexpr (sizeof(T) == 1) {
      return hn::PromoteTo(shorts, codes);
    } else {
      return codes;
    }
  };
  Ints sums[kRows];
  Ints more[kRows];
  for (size_t i = 0; i < kRows; ++i) sums[i] = more[i] = hn::Zero(kInts);
  size_t done = 0;
#pragma GCC unroll 2
  for (; done + 2 * kLanes <= dim; done += 2 * kLanes) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kRows; ++i) {
      sums[i] = hn::ReorderWidenMulAccumulate(kInts, widen(queries[i] + done),
                                              widen(rows[i] + done), sums[i], more[i]);
    }
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < kRows; ++i) sums[i] = hn::Add(sums[i], more[i]);
  StoreTotals(sums, out);
  for (; done < dim; ++done) {
    for (size_t i = 0; i < kRows; ++i) out[i] += queries[i][done] * rows[i][done];
  }
}

HWY_FLATTEN int32_t DotCodes(const int8_t* a, const int8_t* b, size_t dim) {
  int32_t sum = 0;
  DotCodesOfRows<1>(&a, &b, dim, &sum);
  return sum;
}

HWY_FLATTEN void DotWideCodes(const int16_t* const* queries, const int8_t* const* rows,
                              size_t count, size_t dim, int32_t* out) {
  size_t i = 0;
  for (; i + 4 <= count; i += 4) DotCodesOfRows<4>(queries + i, rows + i, dim, out + i);
  for (; i < count; ++i) DotCodesOfRows<1>(queries + i, rows + i, dim, out + i);
}

void FoldMinima(const float* values, size_t count, size_t width, float* minima) {
  for (size_t column = 0; column < width; column += kLanes) {
    Floats least = hn::Set(kFloats, __builtin_inff());
    for (size_t at = column; at < count; at += width) {
      const Floats value = hn::LoadU(kFloats, values + at);
      least = hn::IfThenElse(hn::Lt(value, least), value, least);
    }
    hn::StoreU(least, kFloats, minima + column);
  }
}

HWY_FLATTEN size_t FindAtMost(const float* values, size_t count, float bound, uint32_t* indexes) {
  constexpr size_t kWordBits = 64;
  constexpr size_t kAtOnce = kBlockRows / 2;
  size_t found = 0;
  for (size_t begin = 0; begin < count; begin += kWordBits) {
    uint64_t bits = 0;
#pragma GCC unroll 16
    for (size_t at = 0; at < kWordBits; at += kLanes) {
      if (at % kBlockRows == 0 && begin + at >= count) break;
      uint64_t some = 0;
      const auto within = hn::Le(hn::LoadU(kFloats, values + begin + at), hn::Set(kFloats, bound));
      hn::StoreMaskBits(kFloats, within, reinterpret_cast<uint8_t*>(&some));
      bits |= some << at;
    }
    // The CPU could not predict where the bits end, so this writes a few indexes too many. The next
    // word overwrites them, and they never pass indexes[count - 1].
    uint32_t* out = indexes + found;
    found += __builtin_popcountll(bits);
    while (bits != 0) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kAtOnce; ++i, bits &= bits - 1)
        *out++ = begin + __builtin_ctzll(bits | uint64_t{1} << (kWordBits - 1));
    }
  }
  return found;
}

void CountSmaller(const float* values, size_t count, uint32_t* ranks) {
  for (size_t at = 0; at < count; at += kLanes) {
    const Floats own = hn::LoadU(kFloats, values + at);
    Ints smaller[4];  // Separate chains hide latency.
    for (Ints& chain : smaller) chain = hn::Zero(kInts);
    for (size_t other = 0; other < count; other += 4) {
      for (size_t i = 0; i < 4; ++i) {
        const auto below = hn::RebindMask(kInts, hn::Lt(hn::Set(kFloats, values[other + i]), own));
        smaller[i] = hn::Sub(smaller[i], hn::VecFromMask(kInts, below));  // True is -1.
      }
    }
    hn::StoreU(hn::Add(hn::Add(smaller[0], smaller[1]), hn::Add(smaller[2], smaller[3])), kInts,
               reinterpret_cast<int32_t*>(ranks + at));
  }
}

}  // namespace
}  // namespace lakevec
