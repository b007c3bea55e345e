// The reference that the other tables are tested against, and the fallback for any CPU.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "lakevec/base/bytes.h"
#include "lakevec/simd/half.h"
#include "lakevec/simd/kernel_tables.h"
#include "lakevec/simd/sign_rounding_inl.h"

namespace lakevec {
namespace {

float Element(RawVector row, size_t j) {
  return Load<float>(static_cast<const char*>(row) + j * sizeof(float));
}

float SquaredDifference(float a, float b) { return (a - b) * (a - b); }
float Product(float a, float b) { return a * b; }

template <float (*Term)(float, float)>
float Sum(RawVector a, RawVector b, size_t dim) {
  float sum = 0;
  for (size_t j = 0; j < dim; ++j) sum += Term(Element(a, j), Element(b, j));
  return sum;
}

template <float (*Term)(float, float)>
void Pairwise(const float* queries, size_t query_count, const RawVector* rows, size_t row_count,
              size_t dim, float* out) {
  for (size_t q = 0; q < query_count; ++q) {
    for (size_t r = 0; r < row_count; ++r) *out++ = Sum<Term>(queries + q * dim, rows[r], dim);
  }
}

void SquaredNorms(const RawVector* rows, size_t row_count, size_t dim, float* out) {
  for (size_t r = 0; r < row_count; ++r) out[r] = Sum<Product>(rows[r], rows[r], dim);
}

Quantized Quantize(const float* vector, const float* center, size_t dim, CodeRange range,
                   int8_t* codes) {
  float max_magnitude = 0;
  float max_lane = 0;
  float total = 0;
  for (size_t begin = 0; begin < dim; begin += kBandDims) {
    std::array<float, 2> lanes{};
    for (size_t j = begin; j < std::min(dim, begin + kBandDims); ++j) {
      const float value = vector[j] - center[j];
      max_magnitude = std::max(max_magnitude, std::abs(value));
      lanes[j / 2 % 2] += value * value;
    }
    max_lane = std::max({max_lane, lanes[0], lanes[1]});
    total += lanes[0] + lanes[1];
  }
  const float step = std::isfinite(total) ? ChooseStep(max_magnitude, max_lane, range) : 0;
  if (step == 0) {
    std::fill_n(codes, dim, 0);
    return {0, total * 0};
  }
  float squared_norm = 0;
  for (size_t j = 0; j < dim; ++j) {
    const float code = std::rint((vector[j] - center[j]) * (1 / step));
    squared_norm += code * code;
    codes[j] = static_cast<int8_t>(code);
  }
  return {step, squared_norm * step * step};
}

std::array<int32_t, kBlockRows> BlockDots(const TileQuery& query, const Tile& tile, size_t block) {
  std::array<int32_t, kBlockRows> dots{};
  dots.fill(query.start);
  const uint8_t* code = tile.codes(block);
  for (size_t line = 0; line < tile.code_lines; ++line) {
    for (int32_t& dot : dots) {
      for (size_t j = 0; j < kGroupDims; ++j) dot += query.codes[line * kGroupDims + j] * *code++;
    }
  }
  return dots;
}

void ScoreTile(const TileQuery* queries, size_t query_count, const Tile& tile, float* scores,
               size_t stride, uint64_t* passed) {
  for (size_t q = 0; q < query_count; ++q) {
    const TileQuery& query = queries[q];
    passed[q] = 0;
    for (size_t block = 0, row = 0; block < tile.blocks; ++block) {
      const std::array<int32_t, kBlockRows> dots = BlockDots(query, tile, block);
      for (size_t i = 0; i < kBlockRows; ++i, ++row) {
        const float score = static_cast<float>(dots[i]) * tile.steps(block)[i] * query.weight +
                            tile.biases(block)[i] + query.offset;
        scores[q * stride + row] = score;
        if (score <= query.bound) passed[q] |= uint64_t{1} << row;
      }
    }
  }
}

float SignScore(const SignQuery& query, const Tile& tile, size_t row) {
  const size_t bytes = tile.code_lines * kLineBytes;
  const uint8_t* const block = SignBlock(tile, row / kBlockRows);
  int32_t sum = 0;
  for (size_t octet = 0; octet < bytes; octet += kBlockRows) {
    const uint8_t signs = block[octet + PlaceInOctet(row % kBlockRows)];
    sum += query.tables[octet + signs % kTableEntries] +
           query.tables[bytes + octet + signs / kTableEntries];
  }
  const auto factors = Load<uint32_t>(block + bytes + row % kBlockRows * sizeof(uint32_t));
  return (static_cast<float>(sum) * query.weight + query.lift) *
             std::bit_cast<float>(factors & kStepBits) +
         (std::bit_cast<float>(factors << 16) + query.offset);
}

size_t ScoreSigns(const SignQuery* queries, size_t query_count, const Tile& tile, float* scores,
                  size_t stride, PassedRows* passed) {
  size_t count = 0;
  for (size_t q = 0; q < query_count; ++q) {
    for (size_t row = 0; row < tile.blocks * kBlockRows; row += kBlockRows) {
      PassedRows own{static_cast<uint32_t>(q * stride + row), 0};
      for (size_t i = 0; i < kBlockRows; ++i) {
        scores[own.first + i] = SignScore(queries[q], tile, row + i);
        if (scores[own.first + i] <= queries[q].bound) own.bits |= 1U << i;
      }
      if (own.bits != 0) passed[count++] = own;
    }
  }
  return count;
}

template <typename Code>
int32_t DotCodes(const Code* a, const int8_t* b, size_t dim) {
  int32_t sum = 0;
  for (size_t j = 0; j < dim; ++j) sum += a[j] * b[j];
  return sum;
}

void DotWideCodes(const int16_t* const* queries, const int8_t* const* rows, size_t count,
                  size_t dim, int32_t* out) {
  for (size_t i = 0; i < count; ++i) out[i] = DotCodes(queries[i], rows[i], dim);
}

void FoldMinima(const float* values, size_t count, size_t width, float* minima) {
  std::fill_n(minima, width, std::numeric_limits<float>::infinity());
  for (size_t i = 0; i < count; ++i) minima[i % width] = std::min(minima[i % width], values[i]);
}

size_t FindAtMost(const float* values, size_t count, float bound, uint32_t* indexes) {
  size_t found = 0;
  for (uint32_t i = 0; i < count; ++i) {
    if (values[i] <= bound) indexes[found++] = i;
  }
  return found;
}

void CountSmaller(const float* values, size_t count, uint32_t* ranks) {
  for (size_t i = 0; i < count; ++i) {
    ranks[i] = std::count_if(values, values + count, [&](float v) { return v < values[i]; });
  }
}

template <float (*Term)(float, float)>
void CodewordScores(const float* vector, Codewords codewords, float* out) {
  std::fill_n(out, codewords.count, 0.0F);
  for (size_t j = 0; j < codewords.dims; ++j) {
    const float* components = codewords.values + j * codewords.count;
    for (size_t c = 0; c < codewords.count; ++c) out[c] += Term(vector[j], components[c]);
  }
}

void NearestCodewords(const float* vectors, size_t stride, size_t count, Codewords codewords,
                      uint8_t* codes) {
  std::array<float, 256> distances{};
  for (size_t i = 0; i < count; ++i) {
    CodewordScores<SquaredDifference>(vectors + i * stride, codewords, distances.data());
    uint32_t best = std::numeric_limits<uint32_t>::max();
    for (uint32_t c = 0; c < codewords.count; ++c) {
      best = std::min(best, (std::bit_cast<uint32_t>(distances[c]) & ~0xFFU) | c);
    }
    codes[i] = static_cast<uint8_t>(best);
  }
}

void SumLookups(const float* table, const uint8_t* codes, size_t row_bytes, const uint32_t* rows,
                size_t count, float* out) {
  for (size_t i = 0; i < count; ++i) {
    out[i] = 0;
    for (size_t j = 0; j < row_bytes; ++j)
      out[i] += table[256 * j + codes[rows[i] * row_bytes + j]];
  }
}

void WidenHalves(const void* halves, size_t count, float* out) {
  for (size_t i = 0; i < count; ++i) {
    out[i] = FromHalf(Load<uint16_t>(static_cast<const char*>(halves) + i * sizeof(uint16_t)));
  }
}

// Multiplies each column of a row-major matrix by the Hadamard matrix.
void MixRows(float* values, size_t rows, size_t columns) {
  for (size_t stride = columns; stride < rows * columns; stride *= 2) {
    for (size_t first = 0; first < rows * columns; first += 2 * stride) {
      for (size_t i = first; i < first + stride; ++i) {
        const float sum = values[i] + values[i + stride];
        values[i + stride] = values[i] - values[i + stride];
        values[i] = sum;
      }
    }
  }
}

void Hadamard(float* rows) { MixRows(rows, kHadamardSize, kRunRows); }

void ScaleAndMix(float* vector, const float* factors, size_t size) {
  for (size_t j = 0; j < size; ++j) vector[j] *= factors[j];
  MixRows(vector, size, 1);
}

}  // namespace

const Kernels kPortableKernels = {
    .name = "portable",
    .squared_l2 = Pairwise<SquaredDifference>,
    .dot = Pairwise<Product>,
    .squared_norms = SquaredNorms,
    .quantize = Quantize,
    .round_for_signs = RoundForSigns,
    .dot_codes = DotCodes<int8_t>,
    .dot_wide_codes = DotWideCodes,
    .score_tile = ScoreTile,
    .score_signs = ScoreSigns,
    .fold_minima = FoldMinima,
    .find_at_most = FindAtMost,
    .count_smaller = CountSmaller,
    .codeword_squared_l2 = CodewordScores<SquaredDifference>,
    .codeword_dot = CodewordScores<Product>,
    .nearest_codewords = NearestCodewords,
    .sum_lookups = SumLookups,
    .widen_halves = WidenHalves,
    .hadamard = Hadamard,
    .scale_and_mix = ScaleAndMix,
};

}  // namespace lakevec
