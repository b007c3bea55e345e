#include "lakevec/simd/signs.h"

#include <bit>

#include "lakevec/base/bytes.h"

namespace lakevec {

void PackSigns(const int8_t* codes, size_t dim, size_t row, uint8_t* block) {
  for (size_t octet = 0; octet < SignDims(dim) / kOctetDims; ++octet) {
    // The multiplication gathers the top bits of eight bytes in the highest byte.
    const uint64_t top_bits = ~Load<uint64_t>(codes + octet * kOctetDims) & 0x8080808080808080;
    block[octet * kBlockRows + PlaceInOctet(row)] = top_bits * 0x0002040810204081 >> 56;
  }
}

float RoundSignStep(float step) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(step) + ~kStepBits / 2) & kStepBits);
}

uint32_t PackSignFactors(float step, float bias) {
  const uint32_t lowered = std::bit_cast<uint32_t>(bias) + (bias < 0 ? ~kStepBits : 0);
  return std::bit_cast<uint32_t>(RoundSignStep(step)) | lowered >> 16;
}

}  // namespace lakevec
