// ivf-pq: a row is the product quantizer's code for it, or for row - centroid.
//
//   header: dim, lists, chunks, codewords, dim / chunks, metric, rows (u64), flags
//   model:  with OPQ the rotation, centroids, codebook
//   rows:   transposed over the whole list
#pragma once

#include "lakevec/ann/ivf/ivf_model.h"
#include "lakevec/ann/train/product_quantizer.h"

namespace lakevec {

class PqModel final : public IvfModel {
 public:
  PqModel(CoarseModel coarse, ProductQuantizer quantizer, bool residual)
      : IvfModel(std::move(coarse)), quantizer_(std::move(quantizer)), residual_(residual) {}
  static std::shared_ptr<const IvfModel> Read(HeadReader& in);
  // `sample` is in random order, and `lists` has the list of each of its rows.
  static std::shared_ptr<const IvfModel> Train(Context& context, CoarseModel coarse,
                                               std::vector<float> sample,
                                               std::span<const uint32_t> lists,
                                               const PqOptions& options);

  // Whether the model has the chunks, bits and rotation that `options` ask for, so that it can be
  // reused.
  bool Follows(const PqOptions& options) const;

  IndexType type() const override { return IndexType::kIvfPq; }
  size_t row_bytes() const override { return quantizer_.code_bytes(); }
  size_t MemoryBytes() const override { return IvfModel::MemoryBytes() + quantizer_.MemoryBytes(); }
  std::string Head(uint64_t rows) const override;
  void Encode(Matrix rows, std::span<const uint32_t> lists, char* out) const override;
  void Arrange(const char* encoded, size_t rows, char* out) const override;
  DecodedRows Decode(size_t list, const char* arranged, size_t rows) const override;

 private:
  ProductQuantizer quantizer_;
  bool residual_;
};

}  // namespace lakevec
