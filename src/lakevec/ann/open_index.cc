#include "lakevec/ann/open_index.h"

#include "lakevec/ann/graph/graph_index.h"
#include "lakevec/ann/ivf/ivf_index.h"
#include "lakevec/base/error.h"

namespace lakevec {

std::shared_ptr<Index> OpenIndex(std::shared_ptr<const ByteSource> source, uint32_t ordinals) {
  const Blob signature = source->Read(0, 8);
  ByteReader in(signature.bytes);
  const IndexType type = WithErrorContext(source->name(), [&] { return ReadPayloadSignature(in); });
  if (type != IndexType::kDiskAnn) return std::make_shared<IvfIndex>(std::move(source), ordinals);
  GraphPayload payload(std::move(source));
  std::vector<uint32_t> by_node = ToOrdinals(payload.name(), payload.ReadIds(), ordinals);
  return std::make_shared<GraphIndex>(std::move(payload), std::move(by_node));
}

}  // namespace lakevec
