// The kernels that make and score the payloads' codes, written once with Highway.
#pragma once

#include "lakevec/simd/float_kernels_inl.h"

namespace lakevec {
namespace {

// Scores kVectors vectors against one register of codewords, from codeword `first` on.
template <typename Add, size_t kVectors>
HWY_INLINE void ScoreCodewords(const float* vectors, size_t stride, Codewords codewords,
                               size_t first, Floats (&sums)[kVectors]) {
  for (Floats& sum : sums) sum = hn::Zero(kFloats);
  for (size_t j = 0; j < codewords.dims; ++j) {
    const Floats components = hn::LoadU(kFloats, codewords.values + j * codewords.count + first);
    for (size_t v = 0; v < kVectors; ++v) {
      sums[v] = Add::To(sums[v], hn::Set(kFloats, vectors[v * stride + j]), components);
    }
  }
}

template <typename Add>
void CodewordScores(const float* vector, Codewords codewords, float* out) {
  for (size_t first = 0; first < codewords.count; first += kLanes) {
    Floats sums[1];
    ScoreCodewords<Add>(vector, 0, codewords, first, sums);
    hn::StoreU(sums[0], kFloats, out + first);
  }
}

// Each codeword's number replaces the lowest byte of its distance, so that one integer minimum
// finds both the least distance and its codeword.
template <size_t kVectors>
void NearestCodewords(const float* vectors, size_t stride, size_t count, Codewords codewords,
                      uint8_t* codes) {
  for (; count >= kVectors; count -= kVectors, vectors += kVectors * stride, codes += kVectors) {
    Ints best[kVectors];
    for (Ints& least : best) least = hn::Set(kInts, 0x7FFFFF00);
    Ints numbers = hn::Iota(kInts, 0);
    for (size_t first = 0; first < codewords.count; first += kLanes) {
      Floats sums[kVectors];
      ScoreCodewords<AddSquaredDifference>(vectors, stride, codewords, first, sums);
      for (size_t v = 0; v < kVectors; ++v) {
        const Ints distance = hn::And(hn::BitCast(kInts, sums[v]), hn::Set(kInts, 0x7FFFFF00));
        best[v] = hn::Min(best[v], hn::Or(distance, numbers));
      }
      numbers = hn::Add(numbers, hn::Set(kInts, kLanes));
    }
    for (size_t v = 0; v < kVectors; ++v) {
      codes[v] = static_cast<uint8_t>(hn::GetLane(hn::MinOfLanes(kInts, best[v])));
    }
  }
  if constexpr (kVectors > 1) NearestCodewords<1>(vectors, stride, count, codewords, codes);
}

void SumLookups(const float* table, const uint8_t* codes, size_t row_bytes, const uint32_t* rows,
                size_t count, float* out) {
  const hn::Rebind<uint8_t, decltype(kFloats)> bytes;
  const Ints starts = hn::ShiftLeft<8>(hn::Iota(kInts, 0));
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* row = codes + rows[i] * row_bytes;
    Floats sums = hn::Zero(kFloats);
    size_t j = 0;
    for (; j + kLanes <= row_bytes; j += kLanes) {
      const Ints places = hn::Add(starts, hn::PromoteTo(kInts, hn::LoadU(bytes, row + j)));
      sums = hn::Add(sums, hn::GatherIndex(kFloats, table + 256 * j, places));
    }
    float rest = 0;
    for (; j < row_bytes; ++j) rest += table[256 * j + row[j]];
    out[i] = Total(sums) + rest;
  }
}

HWY_FLATTEN void WidenHalves(const void* halves, size_t count, float* out) {
  const hn::Rebind<hwy::float16_t, decltype(kFloats)> narrow;
  ForEachRegister(0, count, [&](size_t at, size_t some) {
    hwy::float16_t in[kLanes] = {};
    float wide[kLanes];
    __builtin_memcpy(in, static_cast<const char*>(halves) + 2 * at, 2 * some);
    hn::StoreU(hn::PromoteTo(kFloats, hn::LoadU(narrow, in)), kFloats, wide);
    __builtin_memcpy(out + at, wide, some * sizeof(float));
  });
}

// The rounds of butterflies between 2, 4 or 8 registers that lie `stride` floats apart.
template <size_t kCount>
HWY_INLINE void Butterflies(float* first, size_t stride) {
  Floats values[kCount];
  for (size_t i = 0; i < kCount; ++i) values[i] = hn::LoadU(kFloats, first + i * stride);
#pragma GCC unroll 3
  for (size_t span = 1; span < kCount; span *= 2) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; ++i) {
      if ((i & span) != 0) continue;
      const Floats sum = hn::Add(values[i], values[i + span]);
      values[i + span] = hn::Sub(values[i], values[i + span]);
      values[i] = sum;
    }
  }
  for (size_t i = 0; i < kCount; ++i) hn::StoreU(values[i], kFloats, first + i * stride);
}

void Hadamard(float* rows) {
  for (size_t column = 0; column < kRunRows; column += kLanes) {
    for (size_t i = 0; i < 8; ++i) Butterflies<8>(rows + 8 * i * kRunRows + column, kRunRows);
    for (size_t i = 0; i < 8; ++i) Butterflies<8>(rows + i * kRunRows + column, 8 * kRunRows);
  }
}

// The rounds of butterflies from `span` on, as many in each pass over the vector as fit kCount.
template <size_t kCount>
HWY_INLINE void MixFrom(size_t span, float* vector, size_t size) {
  for (; kCount * span <= size; span *= kCount) {
    for (size_t first = 0; first < size; first += kCount * span) {
      for (size_t at = first; at < first + span; at += kLanes)
        Butterflies<kCount>(vector + at, span);
    }
  }
  if constexpr (kCount > 2) MixFrom<kCount / 2>(span, vector, size);
}

HWY_FLATTEN void ScaleAndMix(float* vector, const float* factors, size_t size) {
  const Ints lanes = hn::Iota(kInts, 0);
  const Floats one = hn::Set(kFloats, 1);
  for (size_t at = 0; at < size; at += kLanes) {
    Floats values = hn::Mul(hn::LoadU(kFloats, vector + at), hn::LoadU(kFloats, factors + at));
#pragma GCC unroll 4
    for (int span = 1; span < static_cast<int>(kLanes); span *= 2) {
      const Ints bit = hn::Set(kInts, span);
      const Floats partners =
          span == 1   ? hn::Shuffle2301(values)
          : span == 2 ? hn::Shuffle1032(values)
                      : hn::TableLookupLanes(values, hn::IndicesFromVec(kFloats, lanes ^ bit));
      const auto is_upper = hn::RebindMask(kFloats, hn::TestBit(lanes, bit));
      values = hn::MulAdd(values, hn::IfThenElse(is_upper, hn::Neg(one), one), partners);
    }
    hn::StoreU(values, kFloats, vector + at);
  }
  MixFrom<8>(kLanes, vector, size);
}

}  // namespace
}  // namespace lakevec
