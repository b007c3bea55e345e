#include "lakevec/search/part_scan.h"

#include "lakevec/ann/exact_scan.h"
#include "lakevec/base/read_meter.h"

namespace lakevec {
namespace {

// Gathers live rows, as the plan numbers them. Returns the row to go on from.
size_t GatherLive(Context& context, const SearchPlan& plan, size_t column, size_t row, size_t end,
                  size_t limit, GatheredRows& out) {
  while (row < end && out.vectors.size() < limit) {
    const auto [source, from] = plan.Locate(row);
    const Part& part = plan.parts[source];
    const size_t first = plan.first_rows[source];
    const size_t stop = std::min<size_t>(part.file->rows(), end - first);
    size_t position = part.NextLive(from);
    const auto pages = position < stop ? part.file->Vectors(context, column) : nullptr;
    if (!pages) {
      row = first + stop;
      continue;
    }
    out.pins.push_back(pages);
    for (; position < stop && out.vectors.size() < limit; position = part.NextLive(position + 1)) {
      const RawVector vector = pages->Row(context, position, out.pins);
      if (vector == nullptr) continue;
      out.vectors.push_back(vector);
      out.numbers.push_back(first + position);
    }
    row = first + std::min(position, stop);
  }
  return row;
}

}  // namespace

void ScanParts(Context& context, const Definition& definition, const SearchPlan& plan,
               PartRange parts, Matrix queries, Shortlists& out) {
  const size_t column = definition.vector_column().value();
  const size_t first = plan.first_rows[parts.begin];
  const auto gather = [&](size_t begin, size_t end, size_t limit, GatheredRows& rows) {
    const size_t next = GatherLive(context, plan, column, first + begin, first + end, limit, rows);
    ReadMeter::Count(rows.vectors.size(), rows.vectors.size() * queries.dim * sizeof(float));
    return next - first;
  };
  ScanExactly(context, definition.metric(), queries,
              {plan.StoredRows(parts), plan.LiveRows(parts), gather}, out);
}

}  // namespace lakevec
