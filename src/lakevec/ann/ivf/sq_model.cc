#include "lakevec/ann/ivf/sq_model.h"

#include <algorithm>
#include <limits>

#include "lakevec/ann/core/transpose.h"
#include "lakevec/base/prefetch.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {

constexpr uint32_t kBits = 8;
constexpr uint32_t kSqFlags = 3;

std::shared_ptr<const IvfModel> SqModel::Read(HeadReader& in) {
  const size_t dim = in.Dimension();
  const size_t lists = in.Lists();
  const Metric metric = in.MetricCode();
  in.RowCount();
  ExpectField("the code width", in.Field(), kBits);
  ExpectField("the flag field", in.Field(), kSqFlags);
  in.Field<uint64_t>();  // Search uses none of the global bounds.
  in.EndHeader();
  in.Floats(2 * dim);
  std::vector<float> bounds = in.Floats(2 * lists * dim);
  return std::make_shared<SqModel>(CoarseModel{metric, dim, in.Floats(lists * dim)},
                                   std::move(bounds));
}

std::string SqModel::Head(uint64_t rows) const {
  // The bounds start from +0 so that none ends as -0, since readers compare them bit for bit.
  std::vector<float> low(dim);
  std::vector<float> high(dim);
  for (size_t list = 0; list < lists(); ++list) {
    for (size_t j = 0; j < dim; ++j) {
      low[j] = std::min(low[j], lows(list)[j]);
      high[j] = std::max(high[j], highs(list)[j]);
    }
  }
  std::string head = PayloadSignature(type());
  PutAllLittle<uint32_t, uint32_t>(head, dim, lists(), metric, rows, kBits, kSqFlags,
                                   std::ranges::min(low), std::ranges::max(high));
  head.resize(kHeaderBytes);
  for (const auto& section : {std::cref(low), std::cref(high), std::cref(bounds_)}) {
    head += AsBytes<float>(section.get());
  }
  return head += AsBytes<float>(centroids);
}

void SqModel::Encode(Matrix rows, std::span<const uint32_t> lists, char* __restrict out) const {
  for (size_t i = 0; i < rows.rows; ++i, out += rows.dim) {
    if (i + 1 < rows.rows) {
      Prefetch(centroid(lists[i + 1]), dim * sizeof(float));
      Prefetch(lows(lists[i + 1]), 2 * dim * sizeof(float));
    }
    const float* row = rows.row(i);
    const float* center = centroid(lists[i]);
    const float* low = lows(lists[i]);
    const float* high = highs(lists[i]);
    for (size_t j = 0; j < rows.dim; ++j) {
      // The tiny term spares a branch for 0 / 0. Only another writer's bounds can clip a row.
      const float range = high[j] - low[j] + std::numeric_limits<float>::min();
      const float level = (row[j] - center[j] - low[j]) * 255 / range + 0.5F;
      const float above = level > 0 ? level : 0;
      out[j] = static_cast<char>(static_cast<int>(above < 255 ? above : 255));
    }
  }
}

void SqModel::Arrange(const char* encoded, size_t rows, char* out) const {
  TransposeRuns<1>(encoded, rows, dim, out);
}

DecodedRows SqModel::Decode(size_t list, const char* arranged, size_t rows) const {
  std::vector<float> bases(dim);
  std::vector<float> steps(dim);
  for (size_t j = 0; j < dim; ++j) {
    bases[j] = centroid(list)[j] + lows(list)[j];
    steps[j] = (highs(list)[j] - lows(list)[j]) / 255;
  }
  DecodedRows decoded{std::vector<float>(rows * dim)};
  std::vector<uint8_t> codes(kRunRows * dim);
  for (size_t first = 0; first < rows; first += kRunRows) {
    const size_t run_rows = std::min(kRunRows, rows - first);
    Transpose<1>(arranged + first * dim, dim, run_rows, codes.data());
    for (size_t i = 0; i < run_rows; ++i) {
      float* __restrict row = &decoded.values[(first + i) * dim];
      for (size_t j = 0; j < dim; ++j) {
        row[j] = bases[j] + static_cast<float>(codes[i * dim + j]) * steps[j];
      }
    }
  }
  return decoded;
}

}  // namespace lakevec
