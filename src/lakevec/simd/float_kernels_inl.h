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
constexpr size_t kLanes = hn::MaxLanes(kFloats);
static_assert(kLanes % kGroupDims == 0 && kBlockRows % kLanes == 0);

HWY_INLINE float Total(Floats v) { return hn::GetLane(hn::SumOfLanes(kFloats, v)); }

// Loads `count` floats from element `at`, at most kLanes of them, and pads with zeros.
HWY_INLINE Floats LoadSome(RawVector vector, size_t at, size_t count) {
  const auto* from = static_cast<const float*>(vector) + at;
  if (count == kLanes) return hn::LoadU(kFloats, from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2  // These ignore faults in masked lanes.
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

// Each pair has one accumulator, so its bits do not depend on the shape of the patch.
template <typename Add, size_t kQueries, size_t kRows>
HWY_FLATTEN void Patch(const float* queries, const RawVector* rows, size_t dim, float* out,
                       size_t stride) {
  Floats sums[kQueries][kRows];
  for (size_t q = 0; q < kQueries; ++q) {
    for (size_t r = 0; r < kRows; ++r) sums[q][r] = hn::Zero(kFloats);
  }
  ForEachRegister(0, dim, [&](size_t at, size_t count) {
    Floats row[kRows];
    for (size_t r = 0; r < kRows; ++r) row[r] = LoadSome(rows[r], at, count);
    for (size_t q = 0; q < kQueries; ++q) {
      const Floats query = LoadSome(queries + q * dim, at, count);
      for (size_t r = 0; r < kRows; ++r) sums[q][r] = Add::To(sums[q][r], query, row[r]);
    }
  });
#pragma GCC unroll 8
  for (size_t q = 0; q < kQueries; ++q) {
#pragma GCC unroll 8
    for (size_t r = 0; r < kRows; ++r) out[q * stride + r] = Total(sums[q][r]);
  }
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
  constexpr size_t kSide = kLanes == 16 ? 4 : 3;  // What fits the registers.
  size_t q = 0;
  for (; q + kSide <= query_count; q += kSide) {
    Strip<Add, kSide, kSide>(queries + q * dim, rows, row_count, dim, out + q * row_count,
                             row_count);
  }
  for (; q < query_count; ++q) {
    Strip<Add, 1, 5>(queries + q * dim, rows, row_count, dim, out + q * row_count, row_count);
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

HWY_FLATTEN Quantized Quantize(const float* vector, const float* center, size_t dim,
                               CodeRange range, int8_t* codes) {
  const hn::RebindToSigned<decltype(kFloats)> ints;
  const hn::Rebind<int8_t, decltype(kFloats)> bytes;
  const auto residual = [&](size_t at, size_t count) {
    return hn::Sub(LoadSome(vector, at, count), LoadSome(center, at, count));
  };

  const auto high_lane = hn::RebindMask(kFloats, hn::TestBit(hn::Iota(ints, 0), hn::Set(ints, 2)));
  Floats magnitudes = hn::Zero(kFloats);
  float max_lane = 0;
  float total = 0;
  for (size_t begin = 0; begin < dim; begin += kSegmentDims) {
    Floats squares = hn::Zero(kFloats);
    ForEachRegister(begin, HWY_MIN(dim, begin + kSegmentDims), [&](size_t at, size_t count) {
      const Floats value = residual(at, count);
      magnitudes = hn::Max(magnitudes, hn::Abs(value));
      squares = hn::MulAdd(value, value, squares);
    });
    const float low = Total(hn::IfThenZeroElse(high_lane, squares));
    const float high = Total(hn::IfThenElseZero(high_lane, squares));
    max_lane = HWY_MAX(max_lane, HWY_MAX(low, high));
    total += low + high;
  }
  const float max_magnitude = hn::GetLane(hn::MaxOfLanes(kFloats, magnitudes));
  const float step = __builtin_isfinite(total) ? ChooseStep(max_magnitude, max_lane, range) : 0;
  if (step == 0) {
    __builtin_memset(codes, range.zero, dim);
    return {0, total * 0};
  }

  const Floats inverse = hn::Set(kFloats, 1 / step);
  const Floats zero = hn::Set(kFloats, static_cast<float>(range.zero));
  Floats squares = hn::Zero(kFloats);
  ForEachRegister(0, dim, [&](size_t at, size_t count) {
    const Floats code = hn::Round(hn::Mul(residual(at, count), inverse));
    squares = hn::MulAdd(code, code, squares);
    int8_t narrow[kLanes];
    hn::StoreU(hn::DemoteTo(bytes, hn::ConvertTo(ints, hn::Add(code, zero))), bytes, narrow);
    __builtin_memcpy(codes + at, narrow, count);
  });
  return {step, Total(squares) * step * step};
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

size_t FindAtMost(const float* values, size_t count, float bound, uint32_t* indexes) {
  size_t found = 0;
  for (size_t begin = 0; begin < count; begin += 64) {
    uint64_t bits = 0;
    for (size_t at = begin; at < HWY_MIN(count, begin + 64); at += kLanes) {
      uint64_t some = 0;
      const auto within = hn::Le(hn::LoadU(kFloats, values + at), hn::Set(kFloats, bound));
      hn::StoreMaskBits(kFloats, within, reinterpret_cast<uint8_t*>(&some));
      bits |= some << (at - begin);
    }
    for (; bits != 0; bits &= bits - 1) indexes[found++] = begin + __builtin_ctzll(bits);
  }
  return found;
}

}  // namespace
}  // namespace lakevec
