// The kernel that narrows codes. It is a plain loop, which the compiler vectorises for the
// instruction set of each table that includes this.
#pragma once

#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

int32_t Narrow(int8_t* codes, size_t dim, float spacing, CodeBits bits) {
  const auto inverse = static_cast<int32_t>(65536 / spacing);
  const int32_t top = (1 << bits) - 1;
  int32_t product = 0;
  for (size_t j = 0; j < dim; ++j) {
    const int32_t odd = codes[j] * inverse >> 15 | 1;
    const int32_t above = odd > -top ? odd : -top;
    const int32_t narrow = above < top ? above : top;
    product += narrow * codes[j];
    codes[j] = static_cast<int8_t>(narrow);
  }
  return product;
}

}  // namespace
}  // namespace lakevec
