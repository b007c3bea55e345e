#include "lakevec/table/files/payload.h"

#include <cmath>

#include "lakevec/ann/open_index.h"
#include "lakevec/base/paged_source.h"

namespace lakevec {
namespace {

// Enough for the model and the list table of an ivf-sq payload with the usual number of lists.
size_t GuessHeadBytes(size_t rows, size_t dim) {
  const auto lists =
      static_cast<size_t>(1.05 * kListsPerRoot * std::sqrt(static_cast<double>(rows))) + 64;
  return lists * (3 * dim * sizeof(float) + 16);
}

[[noreturn]] void FailMismatch(const IndexFacts& facts, const PayloadSpec& index) {
  Fail(Errc::kCorrupt,
       "{}: the index is for {} in {} dimensions, but the table has {} in {}; compact the table to "
       "rebuild it",
       facts.name, MetricName(facts.metric), facts.dim, MetricName(index.metric), index.dim);
}

}  // namespace

std::shared_ptr<const Index> Payload::Load(Context& context) const {
  return index_.Get(context.memory(), [&] {
    const size_t dim = spec_.dim;
    std::shared_ptr<const ByteSource> source = open_();
    const bool graph = FindIndexType(spec_.type) == IndexType::kDiskAnn;
    if (graph && source->remote()) source = PagedSource(source, context.memory());
    const Blob head = ReadAhead(source, {0, GuessHeadBytes(ordinals_, dim)});
    auto index = OpenIndex(source, ordinals_);
    const IndexFacts facts = index->facts();
    if (facts.dim != dim) FailMismatch(facts, spec_);
    has_table_metric_ = facts.metric == spec_.metric;
    return index;
  });
}

std::shared_ptr<const Index> Payload::Open(Context& context) const {
  auto index = Load(context);
  if (!has_table_metric_) FailMismatch(index->facts(), spec_);
  return index;
}

bool Payload::HasFormerMetric(Context& context) const {
  if (!has_table_metric_) Load(context);
  return !has_table_metric_;
}

}  // namespace lakevec
