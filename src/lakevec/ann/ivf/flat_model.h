// ivf-flat: a row is its float32 values.
//
//   header: dim, lists, metric, rows (u64), flags = 1
//   model:  centroids
#pragma once

#include <cstring>

#include "lakevec/ann/ivf/ivf_model.h"

namespace lakevec {

class FlatModel final : public IvfModel {
 public:
  using IvfModel::IvfModel;

  static std::shared_ptr<const IvfModel> Read(HeadReader& in) {
    const size_t dimension = in.Dimension();
    const size_t count = in.Lists();
    const Metric code = in.MetricCode();
    in.RowCount();
    ExpectField("the flag field", in.Field(), kFlags);
    in.EndHeader();
    return std::make_shared<FlatModel>(CoarseModel{code, dimension, in.Floats(count * dimension)});
  }

  IndexType type() const override { return IndexType::kIvfFlat; }
  size_t row_bytes() const override { return dim * sizeof(float); }

  std::string Head(uint64_t rows) const override {
    std::string head = PayloadSignature(type());
    PutAllLittle<uint32_t, uint32_t>(head, dim, lists(), metric, rows, kFlags);
    head.resize(kHeaderBytes);
    return head += AsBytes<float>(centroids);
  }

  void Encode(Matrix rows, std::span<const uint32_t> /*lists*/, char* out) const override {
    std::memcpy(out, rows.data, rows.rows * row_bytes());
  }

  void Arrange(const char* encoded, size_t rows, char* out) const override {
    std::memcpy(out, encoded, rows * row_bytes());
  }

  DecodedRows Decode(size_t /*list*/, const char* arranged, size_t rows) const override {
    DecodedRows decoded{std::vector<float>(rows * dim)};
    std::memcpy(decoded.values.data(), arranged, rows * row_bytes());
    return decoded;
  }

 private:
  static constexpr uint32_t kFlags = 1;
};

}  // namespace lakevec
