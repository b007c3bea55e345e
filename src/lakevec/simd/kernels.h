// The inner loops, as one table of functions for each instruction set.
//
// Within one table, a result depends only on its own query and row: not on how many others share
// the call. Kernels never throw, take any dimension and alignment, and never read past their input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "lakevec/simd/raw_vector.h"
#include "lakevec/simd/signs.h"
#include "lakevec/simd/tile.h"

namespace lakevec {

// The result of quantizing a vector, which is approximately `step` times its codes.
struct Quantized {
  float step = 0;
  float squared_norm = 0;  // Of the vector that the codes stand for, not of the input.
};

// One subspace of a product quantizer, transposed: values[j * count + c] is component j of c.
struct Codewords {
  const float* values;
  size_t dims;
  size_t count;  // 16 or 256.
};

// ivf-sq and ivf-rq payloads store a list's rows transposed, in runs of kRunRows rows. ivf-rq's
// rotation mixes the components of a vector in groups of kHadamardSize.
inline constexpr size_t kRunRows = 32;
inline constexpr size_t kHadamardSize = 64;

struct Kernels {
  // out[i * row_count + j] compares query i, of a row-major matrix, with row j.
  using Pairwise = void (*)(const float* queries, size_t query_count, const RawVector* rows,
                            size_t row_count, size_t dim, float* out);

  const char* name;
  Pairwise squared_l2;
  Pairwise dot;
  void (*squared_norms)(const RawVector* rows, size_t row_count, size_t dim, float* out);

  // Rounds vector - center to `dim` codes within `range`. A non-finite input gives all zeros, and
  // a squared norm that is NaN.
  Quantized (*quantize)(const float* vector, const float* center, size_t dim, CodeRange range,
                        int8_t* codes);

  // Rounds query - center to WideDims(dim) wide codes, and fills TableBytes(dim) of `tables`. A
  // non-finite input gives all zeros. `dim` is at most kMaxSignDims.
  SignRounding (*round_for_signs)(const float* query, const float* center, size_t dim,
                                  int16_t* codes, uint8_t* tables);

  int32_t (*dot_codes)(const int8_t* a, const int8_t* b, size_t dim);
  // out[i] is the dot product of queries[i] and rows[i].
  void (*dot_wide_codes)(const int16_t* const* queries, const int8_t* const* rows, size_t count,
                         size_t dim, int32_t* out);

  // Scores 1 to kTileQueries queries against up to kTileBlocks blocks: scores[i * stride + j] for
  // query i and row j. Bit j of passed[i] is set if that score is at most the query's bound. Every
  // table gives the same bits.
  void (*score_tile)(const TileQuery* queries, size_t query_count, const Tile& tile, float* scores,
                     size_t stride, uint64_t* passed);

  // The same for 1 to kSignQueries queries and any number of blocks of signs. Lists in `passed`, in
  // any order, each block that has a row within a query's bound, and returns the length of that
  // list. It needs room for every pair of a block and a query. Tables may round scores differently.
  size_t (*score_signs)(const SignQuery* queries, size_t query_count, const Tile& tile,
                        float* scores, size_t stride, PassedRows* passed);

  // minima[j] = the least of values[j], values[j + width], ... NaN is skipped. Both `count` and
  // `width` are multiples of kBlockRows.
  void (*fold_minima)(const float* values, size_t count, size_t width, float* minima);

  // Writes the index of each value that is at most `bound`, ascending, and returns their number.
  // `count` is a multiple of kBlockRows, and all `count` of `indexes` may be overwritten.
  size_t (*find_at_most)(const float* values, size_t count, float bound, uint32_t* indexes);

  // ranks[i] is the number of values below values[i], which is its place once they are sorted. For
  // a few hundred values this is far quicker than a sort that branches. `count` is a multiple of
  // kBlockRows.
  void (*count_smaller)(const float* values, size_t count, uint32_t* ranks);

  // out[c] compares `vector` with codeword c.
  using CodewordScores = void (*)(const float* vector, Codewords codewords, float* out);
  CodewordScores codeword_squared_l2;
  CodewordScores codeword_dot;

  // codes[i] is the codeword nearest to the vector at vectors + i * stride. Squared distances are
  // compared with the lowest byte of the float cleared, and a tie goes to the lowest code.
  void (*nearest_codewords)(const float* vectors, size_t stride, size_t count, Codewords codewords,
                            uint8_t* codes);

  // out[i] is the sum, over each byte j of row rows[i] of `codes`, of table[256 * j + that byte].
  void (*sum_lookups)(const float* table, const uint8_t* codes, size_t row_bytes,
                      const uint32_t* rows, size_t count, float* out);

  // IEEE binary16, at any address, to float32.
  void (*widen_halves)(const void* halves, size_t count, float* out);

  // Multiplies kHadamardSize rows of kRunRows floats by the unscaled Hadamard matrix, in place.
  void (*hadamard)(float* rows);

  // Multiplies one vector by `factors`, element by element, and then by the unscaled Hadamard
  // matrix, in place. `size` is a power of two, and at least kBlockRows.
  void (*scale_and_mix)(float* vector, const float* factors, size_t size);
};

// The tables that this CPU can run, fastest first. The last is the portable reference.
std::vector<const Kernels*> RunnableKernels();

// The fastest runnable table. The environment variable LAKEVEC_SIMD caps the instruction set.
const Kernels& BestKernels();

}  // namespace lakevec
