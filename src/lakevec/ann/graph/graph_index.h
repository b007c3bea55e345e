// Searches a diskann payload. A beam search is steered by the product codes, which are in memory,
// and makes one ranged read for the neighbours of each node that it expands. The nodes in the beam
// are then rescored with their stored vectors, and the beam widens until the stopping rule is met.
// Thread-safe.
#pragma once

#include <vector>

#include "lakevec/ann/core/index.h"
#include "lakevec/ann/graph/graph_payload.h"

namespace lakevec {

class GraphIndex final : public Index {
 public:
  // ordinals[node] is the ordinal of the node's row.
  GraphIndex(GraphPayload payload, std::vector<uint32_t> ordinals)
      : payload_(std::move(payload)), ordinals_(std::move(ordinals)) {}

  IndexFacts facts() const override;
  size_t MemoryBytes() const override;
  size_t max_width() const override { return ordinals_.size(); }
  double Cost(size_t beam_width, double live_share) const override;
  bool MayHaveUnreachableRows() const override;
  SearchOutcome Search(Context& context, Matrix queries, const IndexSearch& search,
                       Shortlists& out) const override;
  void Trace(Context& context, Matrix queries, ScanCodes codes,
             std::span<SearchTrace> traces) const override;
  void Warm(Context& /*context*/, ScanCodes /*codes*/) const override { payload_.source().Warm(); }
  void CheckStructure(Context& context) const override;
  void CheckRows(Context& context, const Fetch& fetch) const override;

 private:
  class BeamSearcher;

  GraphPayload payload_;
  std::vector<uint32_t> ordinals_;
};

}  // namespace lakevec
