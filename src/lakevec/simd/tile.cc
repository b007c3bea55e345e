#include "lakevec/simd/tile.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "lakevec/base/bytes.h"

namespace lakevec {

size_t BlockBytes(size_t dim) {
  return (CeilDiv(dim, kGroupDims) + CeilDiv(dim, kBandDims)) * kGroupBytes;
}

void PackRow(const int8_t* codes, size_t dim, size_t row, int8_t* block) {
  int8_t* out = block + row * kGroupDims;
  for (size_t begin = 0; begin < dim; begin += kBandDims) {
    int8_t* const sums = std::exchange(out, out + kGroupBytes);
    // The two lanes are summed in the halves of one word, with 128 added to each code.
    uint32_t lanes = 0;
    uint32_t excess = 0;
    const auto put = [&](uint32_t group) {
      std::memcpy(std::exchange(out, out + kGroupBytes), &group, kGroupDims);
      group ^= 0x80808080;
      lanes += (group & 0x00FF00FF) + (group >> 8 & 0x00FF00FF);
      excess += 2 * 128;
    };
    const size_t end = std::min(dim, begin + kBandDims);
    size_t j = begin;
    for (; j + kGroupDims <= end; j += kGroupDims) put(Load<uint32_t>(codes + j));
    if (j < end) {
      uint32_t last = 0;
      std::memcpy(&last, codes + j, end - j);
      put(last);
    }
    const std::array both = {static_cast<int16_t>(lanes - excess),
                             static_cast<int16_t>((lanes >> 16) - excess)};
    std::memcpy(sums, both.data(), kGroupDims);
  }
}

float ChooseStep(float max_magnitude, float max_lane_squared_norm, CodeRange range) {
  if (max_magnitude < 1e-35F) return 0;  // The step's inverse would overflow.
  // Squares this small have underflowed, so assume the worst: 64 values of the largest size.
  const float lane_norm =
      max_magnitude < 1e-15F ? 8 * max_magnitude : std::sqrt(max_lane_squared_norm);
  return std::max(max_magnitude / range.max_code, lane_norm / range.max_lane_norm);
}

}  // namespace lakevec
