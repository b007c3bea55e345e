#include "lakevec/table/payload.h"

namespace lakevec {

std::shared_ptr<const IvfIndex> Payload::Open(Context& context) const {
  return index_.Get(context.memory(), [&] {
    auto index = std::make_shared<IvfIndex>(open_(), ordinals_);
    const IvfModel& model = index->payload().model();
    const auto dim =
        static_cast<size_t>(definition_->stored[*definition_->vector_column()].type.size);
    if (model.metric != definition_->metric() || model.dim != dim) {
      Fail(
          Errc::kCorrupt,
          "{}: the index is for {} in {} dimensions, but the table has {} in {}; compact the table "
          "to rebuild it",
          index->payload().name(), MetricName(model.metric), model.dim,
          MetricName(definition_->metric()), dim);
    }
    return index;
  });
}

}  // namespace lakevec
