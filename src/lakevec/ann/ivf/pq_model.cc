#include "lakevec/ann/ivf/pq_model.h"

#include <bit>

#include "lakevec/ann/core/transpose.h"
#include "lakevec/ann/train/rotation.h"
#include "lakevec/base/error.h"

namespace lakevec {
namespace {

constexpr uint32_t kRotated = 1;
constexpr uint32_t kResidual = 2;
constexpr uint32_t kRequiredFlags = 12;

void SubtractCentroids(const CoarseModel& model, std::span<const uint32_t> lists,
                       float* __restrict rows) {
  for (const uint32_t list : lists) {
    const float* centroid = model.centroid(list);
    for (size_t j = 0; j < model.dim; ++j) *rows++ -= centroid[j];
  }
}

}  // namespace

std::shared_ptr<const IvfModel> PqModel::Read(HeadReader& in) {
  CoarseModel coarse{.dim = in.Dimension()};
  const size_t lists = in.Lists();
  const size_t chunks = in.Field();
  const size_t codewords = in.Field();
  ExpectField("the chunks' total width", chunks * in.Field(), coarse.dim);
  if (codewords != 256 && (codewords != 16 || chunks % 2 != 0)) {
    Fail(Errc::kCorrupt, "impossible header: {} chunks of {} codewords", chunks, codewords);
  }
  coarse.metric = in.MetricCode();
  in.RowCount();
  const uint32_t flags = in.Field();
  ExpectField("the flag field", flags, (flags & (kRotated | kResidual)) | kRequiredFlags);
  in.EndHeader();
  if ((flags & kRotated) != 0) coarse.rotation = in.Floats(coarse.dim * coarse.dim);
  coarse.centroids = in.Floats(lists * coarse.dim);
  ProductQuantizer quantizer(ProductQuantizer::EvenBorders(coarse.dim, chunks),
                             std::countr_zero(codewords), in.Floats(codewords * coarse.dim));
  return std::make_shared<PqModel>(std::move(coarse), std::move(quantizer),
                                   (flags & kResidual) != 0);
}

std::shared_ptr<const IvfModel> PqModel::Train(Context& context, CoarseModel coarse,
                                               std::vector<float> sample,
                                               std::span<const uint32_t> lists,
                                               const PqOptions& options) {
  // Under inner product, upstream's reader would rank residual codes wrongly.
  const bool residual = coarse.metric != Metric::kInnerProduct;
  if (residual) SubtractCentroids(coarse, lists, sample.data());
  const auto rows = [&] { return Matrix{sample.data(), lists.size(), coarse.dim}; };
  if (options.rotate) {
    coarse.rotation = TrainRotation(context, rows(), options);
    coarse.centroids = Rotate(context, coarse.rotation_matrix(), coarse.centroid_matrix());
    sample = Rotate(context, coarse.rotation_matrix(), rows());
  }
  ProductQuantizer quantizer = ProductQuantizer::Train(context, rows(), options);
  return std::make_shared<PqModel>(std::move(coarse), std::move(quantizer), residual);
}

bool PqModel::Follows(const PqOptions& options) const {
  return quantizer_.chunks() == options.chunks && quantizer_.bits() == options.bits &&
         rotation.empty() != options.rotate;
}

std::string PqModel::Head(uint64_t rows) const {
  const uint32_t flags =
      kRequiredFlags | (rotation.empty() ? 0 : kRotated) | (residual_ ? kResidual : 0);
  std::string head = PayloadSignature(type());
  PutAllLittle<uint32_t, uint32_t, uint32_t, uint32_t, uint32_t>(
      head, dim, lists(), quantizer_.chunks(), quantizer_.codewords(), dim / quantizer_.chunks(),
      metric, rows, flags);
  head.resize(kHeaderBytes);
  head += AsBytes<float>(rotation);
  head += AsBytes<float>(centroids);
  return head += AsBytes<float>(quantizer_.codebook());
}

void PqModel::Encode(Matrix rows, std::span<const uint32_t> lists, char* out) const {
  std::vector<float> values(rows.data, rows.row(rows.rows));
  if (residual_) SubtractCentroids(*this, lists, values.data());
  quantizer_.Encode({values.data(), rows.rows, dim}, reinterpret_cast<uint8_t*>(out));
}

void PqModel::Arrange(const char* encoded, size_t rows, char* out) const {
  Transpose<1>(encoded, rows, row_bytes(), out);
}

DecodedRows PqModel::Decode(size_t list, const char* arranged, size_t rows) const {
  DecodedRows decoded{std::vector<float>(rows * dim)};
  const float* center = centroid(list);
  for (size_t i = 0; i < rows; ++i) {
    float* __restrict row = &decoded.values[i * dim];
    quantizer_.Decode(reinterpret_cast<const uint8_t*>(arranged) + i, rows, row);
    if (!residual_) continue;
    for (size_t j = 0; j < dim; ++j) row[j] += center[j];
  }
  return decoded;
}

}  // namespace lakevec
