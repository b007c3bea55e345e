// Searches a diskann payload: a walk that is steered by the codes in memory, with one ranged read
// for each node that it expands. The nodes that it ends with are scored by their stored vectors.
#pragma once

#include <vector>

#include "lakevec/ann/core/index.h"
#include "lakevec/ann/graph/graph_payload.h"

namespace lakevec {

class GraphIndex final : public Index {
 public:
  // `ordinals` has one for each node.
  GraphIndex(GraphPayload payload, std::vector<uint32_t> ordinals)
      : payload_(std::move(payload)), ordinals_(std::move(ordinals)) {}

  IndexFacts facts() const override;
  size_t MemoryBytes() const override;
  size_t max_nprobe() const override { return ordinals_.size(); }
  double Cost(size_t width, double share) const override;
  SearchOutcome Search(Context& context, Matrix queries, const IndexSearch& search,
                       Shortlists& out) const override;
  void Warm(Context& /*context*/) const override { payload_.source().Warm(); }
  void CheckStructure(Context& context) const override;
  void CheckRows(Context& context, const Fetch& fetch) const override;

 private:
  class Walker;

  GraphPayload payload_;
  std::vector<uint32_t> ordinals_;
};

}  // namespace lakevec
