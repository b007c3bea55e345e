#include "lakevec/table/payload.h"

namespace lakevec {

std::shared_ptr<const Index> Payload::Open(Context& context) const {
  return index_.Get(context.memory(), [&] {
    auto index = Index::Open(open_(), ordinals_);
    const IndexFacts facts = index->facts();
    const size_t dim = definition_->index->dim;
    if (facts.metric != definition_->metric() || facts.dim != dim) {
      Fail(
          Errc::kCorrupt,
          "{}: the index is for {} in {} dimensions, but the table has {} in {}; compact the table "
          "to rebuild it",
          facts.name, MetricName(facts.metric), facts.dim, MetricName(definition_->metric()), dim);
    }
    return index;
  });
}

}  // namespace lakevec
