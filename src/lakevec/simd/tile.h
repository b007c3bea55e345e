// The tile: the memory layout that turns a batch of searches into an integer matrix product.
//
// Rows are stored in blocks of 16. A *group* is 64 unsigned bytes: four consecutive dimensions of
// each of the block's rows. One multiply of a group by four broadcast query bytes thus advances 16
// dot products, and nothing is ever summed across a register. A group fills one cache *line*.
// After its lines of codes, a block has a line of its rows' steps and a line of their biases.
//
// AVX2 has no instruction that sums bytes into 32 bits, and widening after each multiply halves its
// speed. So the codes are scaled until 16 bits are enough. Dimensions are cut into *bands* of
// 128. A *lane* is the half of a band that one 16-bit sum sees: dimensions 0 and 1 of each
// group, or 2 and 3. Row lanes have a norm of at most 255 and query lanes of at most 128, so by
// Cauchy-Schwarz a lane's dot product fits 16 bits. Partial sums may wrap; the total is right.
//
// A row's code stands for its difference from kRowZero. To undo that offset, a query carries the
// sums of its lanes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lakevec {

inline constexpr size_t kGroupDims = 4;
inline constexpr size_t kBandDims = 128;
inline constexpr size_t kBandGroups = kBandDims / kGroupDims;
inline constexpr size_t kBlockRows = 16;
inline constexpr size_t kLineBytes = kGroupDims * kBlockRows;
inline constexpr size_t kTileBlocks = 4;
inline constexpr size_t kTileRows = kTileBlocks * kBlockRows;
inline constexpr size_t kTileQueries = 6;

inline constexpr int32_t kRowZero = 128;

struct CodeRange {
  float max_code;
  float max_lane_norm;  // Before rounding, which can add sqrt(64) / 2.
};
inline constexpr CodeRange kRowCodes{127, 255 - 4.5F};
inline constexpr CodeRange kQueryCodes{63, 128 - 4.5F};

// score = (dot(codes) + start) * row step * weight + row bias + offset, evaluated in that order.
struct TileQuery {
  const int8_t* codes;  // As PackQuery leaves them.
  int32_t start;        // What cancels kRowZero: -kRowZero times the sum of the codes.
  float weight;
  float offset;
  float bound;
};

// One or more consecutive blocks, of groups or of signs (signs.h). Rows that pad a block have a
// bias of NaN, so that they never pass a bound.
struct Tile {
  const uint8_t* data;
  size_t blocks;
  size_t code_lines;  // Of one block.
  // Lines that will be scored soon. The kernel prefetches a few at a time as it goes, since a
  // burst of prefetches would stall it.
  const uint8_t* ahead = nullptr;
  size_t ahead_lines = 0;

  // These are for blocks of groups. They are forced inline, or the linker could give every caller a
  // kernel's AVX-512 copy.
  [[gnu::always_inline]] const uint8_t* codes(size_t block) const {
    return data + block * (code_lines + 2) * kLineBytes;
  }
  [[gnu::always_inline]] const float* steps(size_t block) const {
    return reinterpret_cast<const float*>(codes(block) + code_lines * kLineBytes);
  }
  [[gnu::always_inline]] const float* biases(size_t block) const {
    return steps(block) + kBlockRows;
  }
};

// Codes are padded with zeros to a multiple of four groups.
constexpr size_t PaddedDims(size_t dim) { return (dim + 15) / 16 * 16; }
constexpr size_t CodeLines(size_t dim) { return PaddedDims(dim) / kGroupDims; }

// Stores PaddedDims(dim) signed codes, plus kRowZero, as row `row` (0 to 15) of a block.
void PackRow(const int8_t* codes, size_t dim, size_t row, uint8_t* block);

// A query is its padded codes, and then two int16 lane sums for each band.
size_t QueryBytes(size_t dim);
// Completes a query whose `dim` codes are in place, and returns their sum.
int32_t PackQuery(size_t dim, int8_t* query);

// Returns the smallest quantization step that keeps a vector's codes within `range`, or zero if the
// vector is too close to zero to quantize.
float ChooseStep(float max_magnitude, float max_lane_squared_norm, CodeRange range);

}  // namespace lakevec
