// Product quantization: cuts a vector into chunks (subvectors), and encodes each chunk as the
// number of the nearest of 16 or 256 codewords.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/base/context.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {

// Thread-safe while it is not being fitted.
class ProductQuantizer {
 public:
  // Chunk i covers the dimensions [borders[i], borders[i + 1]). `codebook` is ordered by chunk,
  // then code, then component.
  ProductQuantizer(std::vector<uint32_t> borders, size_t bits, std::vector<float> codebook);

  // Returns the borders of equal chunks. If `dim` leaves a remainder, the first chunks are one
  // wider.
  static std::vector<uint32_t> EvenBorders(size_t dim, size_t chunks);
  // The sample must be in random order. One row is enough.
  static ProductQuantizer Train(Context& context, Matrix sample, const PqOptions& options);
  // Runs `rounds` of k-means in each chunk, starting from the current codewords.
  void Fit(Context& context, Matrix sample, int rounds);

  const std::vector<uint32_t>& borders() const { return borders_; }
  const std::vector<float>& codebook() const { return codebook_; }
  size_t dim() const { return borders_.back(); }
  size_t chunks() const { return borders_.size() - 1; }
  size_t bits() const { return bits_; }
  size_t codewords() const { return size_t{1} << bits_; }
  // The size of one row's code. With 4 bits, an even chunk takes the low half of its byte.
  size_t code_bytes() const { return CeilDiv(chunks() * bits_, 8); }
  size_t MemoryBytes() const { return 2 * codebook_.size() * sizeof(float); }

  void Encode(Matrix rows, uint8_t* codes) const;
  // Byte j of the row's code is codes[j * stride].
  void Decode(const uint8_t* codes, size_t stride, float* row) const;

  // Fills 256 entries for each byte of a code, which Kernels::sum_lookups adds up to the squared L2
  // distance from the query or, for kInnerProduct, the negated dot product.
  void FillTable(Metric metric, const float* query, float* table) const;

 private:
  size_t start(size_t chunk) const { return borders_[chunk] * codewords(); }
  Codewords Chunk(size_t chunk) const {
    return {&transposed_[start(chunk)], borders_[chunk + 1] - borders_[chunk], codewords()};
  }
  void TransposeChunk(size_t chunk);
  void FitChunk(Context& context, Matrix sample, size_t chunk, int rounds);

  std::vector<uint32_t> borders_;
  size_t bits_;
  std::vector<float> codebook_;
  std::vector<float> transposed_;
};

}  // namespace lakevec
