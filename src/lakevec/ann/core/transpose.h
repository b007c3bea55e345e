// Matrix transposition, mainly between row-major codes and the column-major order in which payloads
// store them.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "lakevec/simd/kernels.h"

namespace lakevec {

inline constexpr size_t kSquareSide = 16;

// Transposes a 16 by 16 square of bytes. Interleaving the square's two halves, which compilers
// vectorise, rotates the eight bits of each byte's index by one. Four rounds therefore swap the row
// bits with the column bits.
inline void TransposeSquare(const char* in, size_t in_stride, char* out, size_t out_stride) {
  using Square = std::array<char, kSquareSide * kSquareSide>;
  const auto zip = [](const Square& from) {
    Square to;  // NOLINT(*-member-init)
    for (size_t i = 0; i < from.size() / 2; ++i) {
      to[2 * i] = from[i];
      to[2 * i + 1] = from[from.size() / 2 + i];
    }
    return to;
  };
  Square square;  // NOLINT(*-member-init)
  for (size_t i = 0; i < kSquareSide; ++i) {
    std::memcpy(&square[i * kSquareSide], in + i * in_stride, kSquareSide);
  }
  const Square turned = zip(zip(zip(zip(square))));
  for (size_t i = 0; i < kSquareSide; ++i) {
    std::memcpy(out + i * out_stride, &turned[i * kSquareSide], kSquareSide);
  }
}

// Transposes a row-major matrix whose items have kBytes bytes, at any address.
template <size_t kBytes>
void Transpose(const void* __restrict in, size_t rows, size_t columns, void* __restrict out) {
  const size_t squared_rows = kBytes == 1 ? rows - rows % kSquareSide : 0;
  const size_t squared_columns = columns - columns % kSquareSide;
  for (size_t i = 0; i < squared_rows; i += kSquareSide) {
    for (size_t j = 0; j < squared_columns; j += kSquareSide) {
      TransposeSquare(static_cast<const char*>(in) + i * columns + j, columns,
                      static_cast<char*>(out) + j * rows + i, rows);
    }
  }
  for (size_t i = 0; i < rows; ++i) {
    for (size_t j = i < squared_rows ? squared_columns : 0; j < columns; ++j) {
      std::memcpy(static_cast<char*>(out) + (j * rows + i) * kBytes,
                  static_cast<const char*>(in) + (i * columns + j) * kBytes, kBytes);
    }
  }
}

// Transposes each run of kRunRows rows separately. A shorter last run is not padded.
template <size_t kBytes>
void TransposeRuns(const char* in, size_t rows, size_t columns, char* out) {
  for (size_t first = 0; first < rows; first += kRunRows) {
    const size_t at = first * columns * kBytes;
    Transpose<kBytes>(in + at, std::min(kRunRows, rows - first), columns, out + at);
  }
}

}  // namespace lakevec
