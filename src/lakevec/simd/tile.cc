#include "lakevec/simd/tile.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "lakevec/base/bytes.h"

namespace lakevec {

void PackRow(const int8_t* codes, size_t dim, size_t row, uint8_t* block) {
  for (size_t line = 0; line < CodeLines(dim); ++line) {
    const uint32_t group = Load<uint32_t>(codes + line * kGroupDims) ^ 0x80808080;
    std::memcpy(block + line * kLineBytes + row * kGroupDims, &group, kGroupDims);
  }
}

size_t QueryBytes(size_t dim) { return PaddedDims(dim) + CeilDiv(dim, kBandDims) * kGroupDims; }

int32_t PackQuery(size_t dim, int8_t* query) {
  const size_t padded = PaddedDims(dim);
  std::fill(query + dim, query + padded, 0);
  int32_t total = 0;
  for (size_t begin = 0; begin < dim; begin += kBandDims) {
    // The two lanes are summed in the halves of one word, with 128 added to each code.
    const size_t groups = std::min(kBandDims, padded - begin) / kGroupDims;
    uint32_t lanes = 0;
    for (size_t g = 0; g < groups; ++g) {
      const uint32_t group = Load<uint32_t>(query + begin + g * kGroupDims) ^ 0x80808080;
      lanes += (group & 0x00FF00FF) + (group >> 8 & 0x00FF00FF);
    }
    const size_t excess = groups * 2 * 128;
    const std::array both = {static_cast<int16_t>(lanes - excess),
                             static_cast<int16_t>((lanes >> 16) - excess)};
    std::memcpy(query + padded + begin / kBandDims * kGroupDims, both.data(), kGroupDims);
    total += both[0] + both[1];
  }
  return total;
}

float ChooseStep(float max_magnitude, float max_lane_squared_norm, CodeRange range) {
  if (max_magnitude < 1e-35F) return 0;  // The step's inverse would overflow.
  // Squares this small have underflowed, so assume the worst: 64 values of the largest size.
  const float lane_norm =
      max_magnitude < 1e-15F ? 8 * max_magnitude : std::sqrt(max_lane_squared_norm);
  return std::max(max_magnitude / range.max_code, lane_norm / range.max_lane_norm);
}

}  // namespace lakevec
