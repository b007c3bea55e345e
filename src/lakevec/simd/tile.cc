#include "lakevec/simd/tile.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "lakevec/base/bytes.h"

namespace lakevec {

size_t BlockBytes(size_t dim) {
  return (CeilDiv(dim, kGroupDims) + CeilDiv(dim, kSegmentDims)) * kGroupBytes;
}

void PackRow(const int8_t* codes, size_t dim, size_t row, int8_t* block) {
  int8_t* out = block + row * kGroupDims;
  for (size_t begin = 0; begin < dim; begin += kSegmentDims) {
    std::array<int8_t, kSegmentDims> segment{};
    const size_t length = std::min(kSegmentDims, dim - begin);
    std::memcpy(segment.data(), codes + begin, length);

    int low = 0;
    int high = 0;
    for (size_t j = 0; j < kSegmentDims; j += kGroupDims) {
      low += segment[j] + segment[j + 1];
      high += segment[j + 2] + segment[j + 3];
    }
    const std::array sums = {static_cast<int16_t>(low), static_cast<int16_t>(high)};
    std::memcpy(out, sums.data(), kGroupDims);
    out += kGroupBytes;

    for (size_t j = 0; j < length; j += kGroupDims, out += kGroupBytes) {
      std::memcpy(out, &segment[j], kGroupDims);
    }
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
