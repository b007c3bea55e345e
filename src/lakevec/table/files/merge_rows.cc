#include "lakevec/table/files/merge_rows.h"

#include "lakevec/table/files/row_sizes.h"

namespace lakevec {

Columns MergeStoredRows(Context& context, const Definition& definition, std::span<const Part> parts,
                        const KeyGroups& groups, size_t begin, size_t end,
                        Retractions retractions) {
  const std::vector<size_t> columns = FirstColumns(definition.stored.size());
  const auto rows = std::span(groups.rows)
                        .subspan(groups.starts[begin], groups.starts[end] - groups.starts[begin]);
  Columns merged = definition.engine.Merge(TakeRows(context, definition, parts, rows, columns),
                                           groups, begin, end);
  if (retractions == Retractions::kKeep) return merged;

  const ColumnView kinds(*merged[definition.kind_column()]);
  std::vector<RowRef> live;
  for (uint32_t row = 0; row < end - begin; ++row) {
    if (!IsRetraction(static_cast<RowKind>(std::get<int64_t>(kinds[row])))) {
      live.push_back({0, row});
    }
  }
  return live.size() == end - begin ? merged : GatherRows(merged, live);
}

std::function<size_t(size_t)> KeyByteEstimator(Context& context, const Definition& definition,
                                               std::span<const Part> parts,
                                               const KeyGroups& groups) {
  return [&groups, sizes = RowSizes(context, definition, parts)](size_t key) mutable {
    size_t bytes = 0;
    for (size_t i = groups.starts[key]; i < groups.starts[key + 1]; ++i) {
      bytes += sizes(groups.rows[i]);
    }
    return bytes;
  };
}

}  // namespace lakevec
