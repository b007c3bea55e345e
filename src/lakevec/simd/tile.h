// The int8 tile: the memory layout that turns a batch of searches into a matrix product.
//
// Rows are stored in blocks of 16. A *group* is 64 bytes: four consecutive dimensions of each of
// the block's rows. One multiply of a group by four broadcast query bytes thus advances 16 dot
// products, and nothing is ever summed across a register.
//
// AVX2 has no instruction that sums bytes into 32 bits, and widening after each multiply halves its
// speed. So the codes are scaled until 16 bits are enough. Dimensions are cut into *bands* of
// 128. A *lane* is the half of a band that one 16-bit sum sees: dimensions 0 and 1 of each
// group, or 2 and 3. Row lanes have a norm of at most 255 and query lanes of at most 128, so by
// Cauchy-Schwarz a lane's dot product fits 16 bits. Partial sums may wrap; the total is right.
//
// The multiply wants one unsigned operand, so query codes are stored plus 64. To undo that, each
// band of a block starts with one extra group: for each row, the int16 sums of its two lanes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lakevec {

inline constexpr size_t kGroupDims = 4;
inline constexpr size_t kBandDims = 128;
inline constexpr size_t kBandGroups = kBandDims / kGroupDims;
inline constexpr size_t kBlockRows = 16;
inline constexpr size_t kGroupBytes = kGroupDims * kBlockRows;
inline constexpr size_t kTileBlocks = 4;
inline constexpr size_t kTileRows = kTileBlocks * kBlockRows;
inline constexpr size_t kTileQueries = 6;

struct CodeRange {
  float max_code;
  float max_lane_norm;  // Before rounding, which can add sqrt(64) / 2.
  int zero;             // Added to each code.
};
inline constexpr CodeRange kRowCodes{127, 255 - 4.5F, 0};
inline constexpr CodeRange kQueryCodes{63, 128 - 4.5F, 64};

// score = dot(codes) * row step * weight + row bias + offset, evaluated in that order.
struct TileQuery {
  const int8_t* codes;  // Padded with anything to whole groups.
  float weight;
  float offset;
  float bound;
};

// One to kTileBlocks consecutive blocks.
struct Tile {
  const int8_t* codes;
  const float* steps;  // One for each row.
  // One for each row. Rows that pad a block have NaN, so that they never pass a bound.
  const float* biases;
  size_t blocks;
  size_t groups;       // Groups of codes in a block, not counting those of lane sums.
  size_t block_bytes;  // BlockBytes(dim).
};

size_t BlockBytes(size_t dim);

// Stores `dim` codes as row `row` (0 to 15) of a zero-filled block.
void PackRow(const int8_t* codes, size_t dim, size_t row, int8_t* block);

// Returns the smallest quantization step that keeps a vector's codes within `range`, or zero if the
// vector is too close to zero to quantize.
float ChooseStep(float max_magnitude, float max_lane_squared_norm, CodeRange range);

}  // namespace lakevec
