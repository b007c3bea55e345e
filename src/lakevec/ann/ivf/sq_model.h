// ivf-sq: each dimension of row - centroid is scaled to one byte, between the least and the
// greatest value that the dimension has in the row's list.
//
//   header: dim, lists, metric, rows (u64), bits = 8, flags = 3, least and greatest bound (f32)
//   model:  the bounds of all lists together, those of each list, centroids
//   rows:   transposed in runs of 32
#pragma once

#include "lakevec/ann/ivf/ivf_model.h"

namespace lakevec {

class SqModel final : public IvfModel {
 public:
  // `bounds` has, for each list, the lows of all dimensions and then the highs.
  SqModel(CoarseModel coarse, std::vector<float> bounds)
      : IvfModel(std::move(coarse)), bounds_(std::move(bounds)) {}
  static std::shared_ptr<const IvfModel> Read(HeadReader& in);

  IndexType type() const override { return IndexType::kIvfSq; }
  size_t row_bytes() const override { return dim; }
  size_t MemoryBytes() const override { return 3 * IvfModel::MemoryBytes(); }
  std::string Head(uint64_t rows) const override;
  void Encode(Matrix rows, std::span<const uint32_t> lists, char* out) const override;
  void Arrange(const char* encoded, size_t rows, char* out) const override;
  DecodedRows Decode(size_t list, const char* arranged, size_t rows) const override;

 private:
  const float* lows(size_t list) const { return &bounds_[2 * list * dim]; }
  const float* highs(size_t list) const { return lows(list) + dim; }

  std::vector<float> bounds_;
};

}  // namespace lakevec
