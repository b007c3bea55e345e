// The kernel that prepares a query for sign codes. Its loops are plain, and the compiler vectorises
// them for the instruction set of each table that includes this.
#pragma once

#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

// Near 1.5 * 2^23 consecutive floats differ by one, so the sum has the rounded value in its low
// bits.
inline int16_t RoundToShort(float value) {
  return static_cast<int16_t>(__builtin_bit_cast(int32_t, value + 0x1.8p23F));
}

// The bits of a float's magnitude sort as the magnitude does, with NaN last.
inline float LargestOffset(const float* query, const float* center, size_t dim) {
  int32_t largest = 0;
  for (size_t j = 0; j < dim; ++j) {
    const int32_t bits = __builtin_bit_cast(int32_t, query[j] - center[j]) & 0x7FFFFFFF;
    largest = bits > largest ? bits : largest;
  }
  return __builtin_bit_cast(float, largest);
}

// The largest sum of magnitudes among the codes of one table, but at least 1, since the query may
// be zero in every dimension that has a table.
inline int32_t WidestTable(const int16_t* codes, size_t sampled) {
  int32_t widest = 1;
  for (size_t j = 0; j < sampled; j += kTableDims) {
    int32_t sum = 0;
    for (size_t i = 0; i < kTableDims; ++i) sum += __builtin_abs(codes[j + i]);
    widest = sum > widest ? sum : widest;
  }
  return widest;
}

// Entry n is the sum of the magnitudes of those values whose signs are as the bits of n say. Eight
// entries are computed at once, as the bytes of a word. A borrow between them is always repaid.
inline void FillTable(const int16_t* values, uint8_t* table) {
  constexpr uint64_t kEvery = 0x0101010101010101;
  constexpr uint64_t kWithBit[] = {0x0100010001000100, 0x0101000001010000, 0x0101010100000000};
  int32_t negatives = 0;
  for (size_t i = 0; i < kTableDims; ++i) negatives -= values[i] < 0 ? values[i] : 0;
  uint64_t halves[2] = {negatives * kEvery};
  for (size_t i = 0; i < 3; ++i) halves[0] += values[i] * kWithBit[i];
  halves[1] = halves[0] + values[3] * kEvery;
  __builtin_memcpy(table, halves, kTableEntries);
}

SignRounding RoundForSigns(const float* query, const float* center, size_t dim, int16_t* codes,
                           uint8_t* tables) {
  const size_t padded = WideDims(dim);
  __builtin_memset(codes, 0, padded * sizeof(int16_t));
  const float largest = LargestOffset(query, center, dim);
  if (!(largest > 1e-33F && largest < __builtin_inff())) {  // The step's inverse would overflow.
    __builtin_memset(tables, 0, TableBytes(dim));
    return {};
  }
  const float step = largest / kMaxWideCode;
  const float inverse = 1 / step;
  for (size_t j = 0; j < dim; ++j) codes[j] = RoundToShort((query[j] - center[j]) * inverse);
  int64_t squares = 0;
  for (size_t j = 0; j < padded; ++j) squares += int32_t{codes[j] * codes[j]};

  const size_t sampled = SignDims(dim);
  const int32_t widest = WidestTable(codes, sampled);
  // Rounding can add a half to each of a table's four magnitudes.
  const float scale = (kMaxTableEntry - 2.01F) / static_cast<float>(widest);
  int16_t coarse[kMaxSignDims];
  int32_t total = 0;
  for (size_t j = 0; j < sampled; ++j) {
    coarse[j] = RoundToShort(static_cast<float>(codes[j]) * scale);
    total += __builtin_abs(coarse[j]);
  }
  uint8_t* const high_tables = tables + TableBytes(dim) / 2;
  for (size_t octet = 0; octet < sampled / kOctetDims; ++octet) {
    FillTable(&coarse[octet * kOctetDims], tables + octet * kTableEntries);
    FillTable(&coarse[octet * kOctetDims + kTableDims], high_tables + octet * kTableEntries);
  }
  return {step, step * __builtin_sqrtf(static_cast<float>(squares)), step / scale, total};
}

}  // namespace
}  // namespace lakevec
