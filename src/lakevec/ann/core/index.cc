#include "lakevec/ann/core/index.h"

#include "lakevec/ann/graph/graph_index.h"
#include "lakevec/ann/ivf/ivf_index.h"
#include "lakevec/base/error.h"

namespace lakevec {

std::shared_ptr<Index> OpenIndex(std::shared_ptr<const ByteSource> source, uint32_t ordinals) {
  const Blob signature = source->Read(0, 8);
  ByteReader in(signature.bytes);
  if (WithErrorContext(source->name(), [&] { return ReadPayloadSignature(in); }) !=
      IndexType::kDiskAnn) {
    return std::make_shared<IvfIndex>(std::move(source), ordinals);
  }
  GraphPayload payload(std::move(source));
  std::vector<uint32_t> by_node = ToOrdinals(payload.name(), payload.ReadIds(), ordinals);
  return std::make_shared<GraphIndex>(std::move(payload), std::move(by_node));
}

std::vector<uint32_t> Index::ToOrdinals(const std::string& name, std::span<const int64_t> ids,
                                        uint32_t ordinals) {
  for (const int64_t id : ids) {
    if (id < 0 || id >= ordinals) {
      Fail(Errc::kCorrupt, "{}: it holds row {}, but the data files have only {}", name, id,
           ordinals);
    }
  }
  return {ids.begin(), ids.end()};
}

void Index::CheckRow(uint32_t ordinal, std::span<const float> row, const float* found,
                     const float* expected, float slack) const {
  const auto error = [&](const float* form) { return SquaredL2(row.data(), form, row.size()); };
  if (error(found) <=
      1.1F * error(expected) + slack + 1e-8F * SquaredNorm(row.data(), row.size())) {
    return;
  }
  Fail(Errc::kCorrupt, "{}: its entry for ordinal {} is not that row's vector", facts().name,
       ordinal);
}

}  // namespace lakevec
