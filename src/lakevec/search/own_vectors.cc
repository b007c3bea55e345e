#include "lakevec/search/own_vectors.h"

#include <cstring>

namespace lakevec {
namespace {

constexpr size_t kSelfSearchBytes = 8 << 20;

}  // namespace

void ForEachOwnVector(Context& context, const SearchPlan& plan, size_t step,
                      const std::function<void(std::span<const RowRef>, Matrix)>& visit) {
  const size_t dim = plan.field.dim;
  VectorLocator locate(context, plan.parts, plan.field.column, dim);
  std::vector<RowRef> rows;
  std::vector<float> vectors;
  const auto flush = [&] {
    visit(rows, {vectors.data(), rows.size(), dim});
    rows.clear();
    vectors.clear();
    locate.Release();
  };
  size_t seen = 0;
  for (uint32_t p = 0; p < plan.parts.size(); ++p) {
    const Part& part = plan.parts[p];
    for (uint32_t row = part.NextLive(0); row < part.file->rows(); row = part.NextLive(row + 1)) {
      const RawVector vector = seen++ % step == 0 ? locate({p, row}) : nullptr;
      if (vector == nullptr || FindUnusableElement(vector, dim) < dim) continue;
      rows.push_back({p, row});
      vectors.resize(rows.size() * dim);
      std::memcpy(&vectors[vectors.size() - dim], vector, dim * sizeof(float));
      if (vectors.size() * sizeof(float) >= kSelfSearchBytes) flush();
    }
  }
  flush();
}

}  // namespace lakevec
