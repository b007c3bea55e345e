// ivf-rq, after RaBitQ (Gao and Long, 2024): row - centroid is rotated, and each component
// rounded to one of 2^bits levels. Factors turn a dot product with the levels into an unbiased
// distance.
//
//   header: dim, padded dim, lists, metric, flags = 7, bits, rows (u64), seed (u64), rounds = 4,
//           padded dim / 8, rotation type = 2, factor layout = 3
//   model:  centroids, not rotated
//   rows:   all codes, as bit planes with the highest first, and then all factors; each transposed
//           in runs of 32
#pragma once

#include "lakevec/ann/ivf/ivf_model.h"
#include "lakevec/ann/train/hadamard_rotation.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {

class RqModel final : public IvfModel {
 public:
  static constexpr uint64_t kUsualSeed = 0x9E3779B97F4A7C15;

  RqModel(CoarseModel coarse, size_t bits, uint64_t seed = kUsualSeed)
      : IvfModel(std::move(coarse)), bits_(bits), seed_(seed), hadamard_(dim, seed) {}
  static std::shared_ptr<const IvfModel> Read(HeadReader& in);

  static size_t RowBytes(size_t dim, size_t bits) {
    return RoundUp(dim, kHadamardSize) / 8 * bits + Factors(bits) * sizeof(float);
  }
  size_t code_bytes() const { return plane_bytes() * bits_; }

  IndexType type() const override { return IndexType::kIvfRq; }
  size_t row_bytes() const override { return RowBytes(dim, bits_); }
  std::string Head(uint64_t rows) const override;
  void Encode(Matrix rows, std::span<const uint32_t> lists, char* out) const override;
  void Arrange(const char* encoded, size_t rows, char* out) const override;
  DecodedRows Decode(size_t list, const char* arranged, size_t rows) const override;

 private:
  class RunEncoder;

  // The number of float factors in a row. The last two belong to the whole code. With more than one
  // bit, three come before them that describe the sign plane alone.
  static size_t Factors(size_t bits) { return bits == 1 ? 2 : 5; }
  size_t plane_bytes() const { return hadamard_.size() / 8; }
  float middle_level() const { return static_cast<float>((1 << bits_) - 1) / 2; }
  // The coefficient of -<query, row> in the metric's distance.
  float dot_weight() const { return metric == Metric::kL2 ? 2 : 1; }
  void ReadLevels(const char* codes, size_t rows, std::vector<RunColumn>& out) const;

  size_t bits_;
  uint64_t seed_;
  HadamardRotation hadamard_;
};

}  // namespace lakevec
