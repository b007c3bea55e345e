#include "lakevec/table/files/merge_rows.h"

#include <numeric>

namespace lakevec {

Columns MergeStoredRows(Context& context, const Definition& definition, std::span<const Part> parts,
                        const KeyGroups& groups, size_t begin, size_t end,
                        Retractions retractions) {
  std::vector<size_t> columns(definition.stored.size());
  std::iota(columns.begin(), columns.end(), 0);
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

}  // namespace lakevec
