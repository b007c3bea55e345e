#include "lakevec/table/version/level_vectors.h"

#include <algorithm>

namespace lakevec {

constexpr size_t kBatchBytes = 4 << 20;

LevelVectors::LevelVectors(const VectorField& field, const LsmTree& tree,
                           const IndexSources& sources)
    : tree_(tree),
      parts_(sources.parts),
      column_(field.column),
      dim_(field.dim),
      is_array_(field.is_array),
      first_ordinals_(tree.parts.size()) {
  const int64_t rows = sources.meta.rows();
  if (rows == 0 || rows >= std::numeric_limits<uint32_t>::max()) {
    Fail(Errc::kInvalidArgument,
         "a level of {} rows cannot be indexed; the limits are 1 and 2^32 - 2", rows);
  }
  for (const uint32_t part : parts_) {
    first_ordinals_[part] = starts_.back();
    starts_.push_back(starts_.back() + tree.parts[part].file->rows());
  }
}

void LevelVectors::Read(Context& context, const Visit& visit) const {
  const size_t batch_rows = kBatchBytes / sizeof(float) / std::max<size_t>(dim_, 16);
  VectorLocator locate(context, tree_.parts, column_, dim_);
  other_lengths_ = 0;
  std::vector<RawVector> rows;
  size_t unreleased_rows = 0;
  for (const uint32_t source : parts_) {
    const Part& part = tree_.parts[source];
    for (uint32_t first = 0, loaded = 0; first < part.file->rows(); first += rows.size()) {
      context.Check();
      rows.resize(std::min<size_t>(batch_rows, part.file->rows() - first));
      while (loaded < first + rows.size()) loaded = LoadVectorsFrom(context, part, column_, loaded);
      for (uint32_t i = 0; i < rows.size(); ++i) {
        rows[i] = part.Hides(first + i) ? nullptr : locate({source, first + i});
        if (is_array_ && rows[i] == nullptr && !part.Hides(first + i)) {
          const auto pages = part.file->Vectors(context, column_);
          other_lengths_ += pages && pages.Length(context, first + i) > 0 ? 1 : 0;
        }
      }
      visit(OrdinalOf({source, first}), rows);
      locate.Release();
    }
    // Releasing visits every file, which would be too much to do after each of many small ones.
    unreleased_rows += part.file->rows();
    if (unreleased_rows < batch_rows && source != parts_.back()) continue;
    ReleaseLargeFiles(context, tree_.parts);
    unreleased_rows = 0;
  }
}

RowRef LevelVectors::RowOf(uint32_t ordinal) const {
  const size_t source = std::ranges::upper_bound(starts_, ordinal) - starts_.begin() - 1;
  return {parts_[source], ordinal - starts_[source]};
}

}  // namespace lakevec
