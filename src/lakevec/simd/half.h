// Converts single values between float32 and IEEE binary16 ("half"), in portable code.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace lakevec {

inline float FromHalf(uint16_t half) {
  const uint32_t shifted = uint32_t{half & 0x7FFFU} << 13;
  // Scaling rebiases the exponent, and is right for subnormals too.
  const float magnitude = (half & 0x7C00U) == 0x7C00U ? std::bit_cast<float>(shifted | 0x7F800000U)
                                                      : std::bit_cast<float>(shifted) * 0x1p112F;
  return (half & 0x8000U) != 0 ? -magnitude : magnitude;
}

// Rounds to the nearest, ties to even. `value` must not be NaN.
inline uint16_t ToHalf(float value) {
  const uint32_t sign = std::signbit(value) ? 0x8000U : 0;
  const float magnitude = std::abs(value);
  if (magnitude >= 65520) return sign | 0x7C00U;
  // Beside 0.5 the floats are spaced as the subnormal halves are, so the addition rounds.
  if (magnitude < 0x1p-14F) return sign | (std::bit_cast<uint32_t>(magnitude + 0.5F) & 0x7FFU);
  const uint32_t bits = std::bit_cast<uint32_t>(magnitude) - (112U << 23);
  return sign | (bits + 0xFFFU + (bits >> 13 & 1)) >> 13;
}

}  // namespace lakevec
