#include "lakevec/search/part_scan.h"

#include "lakevec/ann/scan/exact_scan.h"
#include "lakevec/base/prefetch.h"
#include "lakevec/base/read_meter.h"

namespace lakevec {
namespace {

// Adds the vectors of live rows in [row, end) to `out`, until it holds `limit`. Rows are the plan's
// row numbers. Returns the row at which to continue.
size_t GatherLive(Context& context, const SearchPlan& plan, size_t column, size_t row, size_t end,
                  size_t limit, GatheredRows& out) {
  while (row < end && out.vectors.size() < limit) {
    const auto [source, from] = plan.Locate(row);
    const Part& part = plan.parts[source];
    const size_t first = plan.first_rows[source];
    const size_t stop = std::min<size_t>(part.file->rows(), end - first);
    size_t position = part.NextLive(from);
    const auto pages = position < stop ? part.file->Vectors(context, column) : FileVectors();
    if (!pages) {
      row = first + stop;
      continue;
    }
    out.pins.push_back(pages.pages());
    // The hardware prefetches rows only if they are close together.
    const bool is_sparse = part.live_rows() < part.file->rows() / 4;
    for (; position < stop && out.vectors.size() < limit; position = part.NextLive(position + 1)) {
      const RawVector vector = pages.Row(context, position, plan.field.dim, out.pins);
      if (vector == nullptr) {
        if (plan.field.is_array && pages.Length(context, position) > 0)
          plan.NoteOtherLength(first + position);
        continue;
      }
      if (is_sparse) Prefetch(vector, plan.field.row_bytes());
      out.vectors.push_back(vector);
      out.numbers.push_back(first + position);
    }
    row = first + std::min(position, stop);
  }
  return row;
}

// The plan's rows [begin, end), of which `live` are live. Remote files are loaded a range at a
// time.
struct ScanRange {
  size_t begin;
  size_t end;
  size_t live;
};

// Loads the vectors of the live rows from `begin` on, until their pages fill half the lookahead.
ScanRange LoadScanRange(Context& context, const SearchPlan& plan, size_t begin, size_t end) {
  const size_t column = plan.field.column;
  const size_t row_bytes = plan.field.row_bytes();
  std::vector<RowRef> rows;
  size_t row = begin;
  for (size_t bytes = 0, last = begin; row < end && bytes <= context.memory().lookahead() / 2;) {
    const auto [source, from] = plan.Locate(row);
    const uint32_t position = plan.parts[source].NextLive(from);
    row = std::min<size_t>(row + (position - from) + 1, plan.first_rows[source + 1]);
    if (position >= plan.parts[source].file->rows()) continue;
    rows.push_back({source, position});
    bytes += std::min((row - last) * row_bytes, std::max(kVectorPageBytes, row_bytes));
    last = row;
  }
  LoadVectors(context, plan.parts, column, rows);
  return {begin, row, rows.size()};
}

}  // namespace

void ScanParts(Context& context, const SearchPlan& plan, PartRange parts, Matrix queries,
               Shortlists& out) {
  const size_t column = plan.field.column;
  const size_t last = plan.first_rows[parts.end];
  for (ScanRange range{.end = plan.first_rows[parts.begin]}; range.end < last;) {
    range = AnyRemote(plan.parts) ? LoadScanRange(context, plan, range.end, last)
                                  : ScanRange{range.end, last, plan.LiveRows(parts)};
    const size_t first = range.begin;
    const auto gather = [&](size_t begin, size_t end, size_t limit, GatheredRows& rows) {
      rows.vectors.reserve(std::min(limit, range.live));
      rows.numbers.reserve(std::min(limit, range.live));
      const size_t next =
          GatherLive(context, plan, column, first + begin, first + end, limit, rows);
      ReadMeter::Count(rows.vectors.size(), rows.vectors.size() * queries.dim * sizeof(float));
      return next - first;
    };
    ScanExactly(context, plan.field.metric, queries, {range.end - first, range.live, gather}, out);
  }
}

void ScanRows(Context& context, const SearchPlan& plan, std::span<const uint32_t> rows,
              Matrix queries, Shortlists& out) {
  const size_t column = plan.field.column;
  std::vector<RowRef> located;
  for (const uint32_t row : rows) located.push_back(plan.Locate(row));
  if (!rows.empty() && plan.parts[located[0].source].file->remote())
    LoadVectors(context, plan.parts, column, located);
  const auto gather = [&](size_t at, size_t end, size_t limit, GatheredRows& gathered) {
    while (at < end && gathered.vectors.size() < limit) {
      // A run of consecutive rows is gathered at once.
      size_t run = 1;
      while (at + run < end && rows[at + run] == rows[at] + run) ++run;
      at += GatherLive(context, plan, column, rows[at], rows[at] + run, limit, gathered) - rows[at];
    }
    return at;
  };
  ScanExactly(context, plan.field.metric, queries, {rows.size(), rows.size(), gather}, out);
}

void PrefetchParts(Context& context, const SearchPlan& plan, PartRange parts) {
  LoadScanRange(context, plan, plan.first_rows[parts.begin], plan.first_rows[parts.end]);
}

}  // namespace lakevec
