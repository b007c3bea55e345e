// The constants and offset arithmetic that the reader and the writer of a diskann payload share.
// graph_payload.h describes the format.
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
inline constexpr uint32_t kRawIds = 0;  // Ids are stored as i64 values.
// Ids are bit-packed, as offsets from the smallest.
inline constexpr uint32_t kPackedIds = 1;
inline constexpr size_t kIdPrefixBytes = 32;
inline constexpr size_t kLocatorBlock = 16;  // Nodes that share a base offset.
// Set in a locator's degree if the neighbours are u32 values rather than varint gaps.
inline constexpr uint16_t kRawNeighbors = 0x8000;

enum Section { kCodebook, kIds, kCodes, kIdOrder, kLocators, kPages, kVectors, kSections };

// Returns the offset of each section, followed by the file's length.
inline std::array<uint64_t, kSections + 1> Offsets(const std::array<uint64_t, kSections>& sizes) {
  std::array<uint64_t, kSections + 1> offsets = {kPageBytes};
  for (size_t i = 0; i < kSections; ++i) {
    offsets[i + 1] = RoundUp(offsets[i] + sizes[i], i + 1 == kPages ? kPageBytes : 1);
  }
  return offsets;
}

// The words that open the codebook.
inline std::array<uint32_t, 8> CodebookPrefix(uint32_t dim, uint32_t chunks, uint32_t bits) {
  return {kCodebookMagic, 1, dim, chunks, bits, 1U << bits, chunks + 1, 0};
}

}  // namespace lakevec::graph_layout
