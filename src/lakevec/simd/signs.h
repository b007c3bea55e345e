// Sign codes: a memory layout that estimates dot products from at most one bit for each dimension.
//
// Rows are stored in blocks of 16, as in tile.h. An *octet* is 16 bytes: the signs of eight
// consecutive dimensions, in one byte for each row. A query has a table for every four dimensions,
// which gives their part of the dot product for each of the 16 patterns of signs. One byte shuffle
// thus looks up four dimensions of 16 rows, in each 16 bytes of a register. This is the "fast scan"
// of André et al.
//
// A table's entries are below 64, so that four of them can be added as bytes. The sums are then
// widened to 16 bits, and at last to 32, by masking off alternate elements. The rows of an octet
// are in the order that this undoes.
//
// A block ends with one line of *factors*, which has a step and a bias for each row. They are
// bfloat16, since that error is small beside the signs' own, and a scan often waits for memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "lakevec/simd/tile.h"

namespace lakevec {

inline constexpr size_t kOctetDims = 8;
inline constexpr size_t kTableDims = 4;
inline constexpr size_t kTableEntries = 1 << kTableDims;
inline constexpr int kMaxTableEntry = 63;
// Longer rows get no signs. Up to here, the sum of a row's table entries is sure to fit 16 bits,
// and its product with a query's wide codes to fit 32.
inline constexpr size_t kMaxSignDims = 4096;
// The most queries that share one pass over a list's signs.
inline constexpr size_t kSignQueries = 4;
// The largest of a query's wide codes. Their dot product with a row's byte codes fits 32 bits.
inline constexpr int kMaxWideCode = 8191;

// Wide codes and signs are padded to a multiple of 64 dimensions, whose signs fill two of the
// widest registers. The functions that kernels call are forced inline for the same reason as
// Tile's.
[[gnu::always_inline]] constexpr size_t WideDims(size_t dim) { return (dim + 63) / 64 * 64; }
// The leading dimensions that have signs. After a random rotation they are a fair sample of all.
// For a long embedding, scanning only half of them saves more than scoring the further rows costs.
[[gnu::always_inline]] constexpr size_t SignDims(size_t dim) {
  constexpr size_t kMostWithoutSampling = 768;
  if (dim <= kMostWithoutSampling) return WideDims(dim);
  return dim / 2 > kMostWithoutSampling ? WideDims(dim / 2) : kMostWithoutSampling;
}
constexpr size_t SignLines(size_t dim) { return SignDims(dim) * kBlockRows / 8 / kLineBytes; }
// A query has the tables for the low four bits of each octet, and then those for the high four.
[[gnu::always_inline]] constexpr size_t TableBytes(size_t dim) {
  return SignDims(dim) / kTableDims * kTableEntries;
}

[[gnu::always_inline]] inline const uint8_t* SignBlock(const Tile& tile, size_t block) {
  return tile.data + block * (tile.code_lines + 1) * kLineBytes;
}

// The byte of each octet that belongs to row `row` of a block.
constexpr size_t PlaceInOctet(size_t row) { return row % 4 * 4 + row / 4 % 2 + row / 8 * 2; }

// Stores the signs of SignDims(dim) codes as row `row` (0 to 15) of a block. A bit is set unless
// its code is negative.
void PackSigns(const int8_t* codes, size_t dim, size_t row, uint8_t* block);

// A row's factors are one word, with the step in the high 16 bits and the bias in the low 16.
inline constexpr uint32_t kStepBits = 0xFFFF0000;
// The nearest step that can be stored.
float RoundSignStep(float step);
// Rounds the bias down, so that no floor rises.
uint32_t PackSignFactors(float step, float bias);

// How Kernels::round_for_signs rounded a query.
struct SignRounding {
  float step = 0;    // The query is about `step` times its wide codes.
  float length = 0;  // Of the vector that the wide codes stand for.
  // The tables hold the query in coarser steps, of `unit`. Its dot product with a row's signs, each
  // +1 or -1, is about unit * (2 * the sum of the row's entries - total).
  float unit = 0;
  int32_t total = 0;
};

// score = (sum of entries * weight + lift) * row step + (row bias + offset).
struct SignQuery {
  const uint8_t* tables;
  float weight;
  float lift;
  float offset;
  float bound;
};

// The rows of one block whose scores are within one query's bound.
struct PassedRows {
  uint32_t first;  // The index of the block's first score.
  uint32_t bits;   // Bit i is for the score at first + i.
};

}  // namespace lakevec
