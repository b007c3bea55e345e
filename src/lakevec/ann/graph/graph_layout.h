// What the reader and the writer of a diskann payload must agree on.
#pragma once

#include <array>
#include <cstdint>

#include "lakevec/base/bytes.h"

namespace lakevec::graph_layout {

inline constexpr uint32_t kHeaderBytes = 256;
inline constexpr uint32_t kPageBytes = 4096;
inline constexpr uint32_t kCompactFlags = 31;
inline constexpr uint32_t kInterleavedFlags = 61;
inline constexpr uint32_t kLocatorBytes = 4;
inline constexpr uint32_t kLocatorEncoding = 3;
inline constexpr uint32_t kFloatVectors = 1;
inline constexpr uint32_t kHalfVectors = 2;
inline constexpr uint32_t kCodebookMagic = 0x31515044;
inline constexpr uint32_t kRawIds = 0;     // i64 values.
inline constexpr uint32_t kPackedIds = 1;  // Less the smallest, in a stream of bits.
inline constexpr size_t kIdPrefixBytes = 32;
inline constexpr size_t kLocatorBlock = 16;  // Nodes that share a base offset.
inline constexpr uint16_t kRawNeighbors = 0x8000;

enum Part { kCodebook, kIds, kCodes, kIdOrder, kLocators, kPages, kVectors, kParts };

// Where each section starts, and then the file's length.
inline std::array<uint64_t, kParts + 1> Offsets(const std::array<uint64_t, kParts>& sizes) {
  std::array<uint64_t, kParts + 1> offsets = {kPageBytes};
  for (size_t part = 0; part < kParts; ++part) {
    offsets[part + 1] = RoundUp(offsets[part] + sizes[part], part + 1 == kPages ? kPageBytes : 1);
  }
  return offsets;
}

// The words that open the codebook.
inline std::array<uint32_t, 8> CodebookPrefix(uint32_t dim, uint32_t chunks, uint32_t bits) {
  return {kCodebookMagic, 1, dim, chunks, bits, 1U << bits, chunks + 1, 0};
}

}  // namespace lakevec::graph_layout
