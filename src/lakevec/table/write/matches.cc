#include "lakevec/table/write/matches.h"

#include "lakevec/table/version/row_selection.h"

namespace lakevec {

void ForEachMatch(Context& context, const Version& version, const Where& where,
                  const std::function<void(const Part&, std::vector<RowRef>)>& visit) {
  constexpr size_t kBatchRows = 4096;
  const Filter filter(where, version.definition->schema);
  for (const auto& [id, bucket] : version.buckets) {
    const auto tree = bucket->reader().Select(context, &filter)->tree();
    for (const Part& part : tree->parts) {
      for (uint32_t next = part.NextLive(0); next < part.file->rows();) {
        std::vector<RowRef> rows;
        for (; next < part.file->rows() && rows.size() < kBatchRows; next = part.NextLive(next + 1))
          rows.push_back({0, next});
        visit(part, std::move(rows));
      }
      // A small write must not cost searches their mapped pages.
      if (part.live_rows() > kBatchRows) ReleaseLargeFiles(context, tree->parts);
    }
  }
}

}  // namespace lakevec
