#pragma once

#include <algorithm>
#include <cstring>

#include "lakevec/simd/kernels.h"

namespace lakevec {

// Transposes a row-major matrix whose items have kBytes bytes, at any address.
template <size_t kBytes>
void Transpose(const void* __restrict in, size_t rows, size_t columns, void* __restrict out) {
  for (size_t i = 0; i < rows; ++i) {
    for (size_t j = 0; j < columns; ++j) {
      std::memcpy(static_cast<char*>(out) + (j * rows + i) * kBytes,
                  static_cast<const char*>(in) + (i * columns + j) * kBytes, kBytes);
    }
  }
}

// Transposes each run of kRunRows rows by itself. The last keeps its true length.
template <size_t kBytes>
void TransposeRuns(const char* in, size_t rows, size_t columns, char* out) {
  for (size_t first = 0; first < rows; first += kRunRows) {
    const size_t at = first * columns * kBytes;
    Transpose<kBytes>(in + at, std::min(kRunRows, rows - first), columns, out + at);
  }
}

}  // namespace lakevec
