#include "lakevec/table/read/warm.h"

#include "lakevec/base/parallel_io.h"
#include "lakevec/table/side/searched_field.h"
#include "lakevec/table/side/searched_text.h"
#include "lakevec/table/side/table_wide_index.h"

namespace lakevec {
namespace {

void WarmColumns(Context& context, const Definition& definition, const DataFile& file) {
  std::vector<FileColumn> columns;
  std::vector<RowRef> chunks;  // An index into `columns`, and a row of one of its chunks.
  for (size_t c = 0; c < definition.width(); ++c) {
    const DataType& type = definition.stored[c].type;
    if (type.is_searchable() || type.is_blob()) continue;
    const auto index = static_cast<uint32_t>(columns.size());
    const FileColumn& column = columns.emplace_back(file.Chunks(context, c));
    for (uint32_t row = 0; row < file.rows(); row = column.End(column.ChunkOf(row))) {
      chunks.push_back({index, row});
    }
  }
  ParallelReads(context, file.remote(), chunks.size(), [&](size_t i) {
    const auto [column, row] = chunks[i];
    if (context.memory().has_room()) columns[column].Read(context, row, row + 1, Reuse::kLikely);
  });
}

void WarmVectors(Context& context, size_t column, const Part& part) {
  for (uint32_t row = 0; row < part.file->rows() && context.memory().has_room();) {
    row = LoadVectorsFrom(context, part, column, row);
  }
}

void WarmSegments(Context& context, const ColumnCoverage& coverage) {
  coverage.Select(context, nullptr);
  for (const Segment& segment : coverage.segments()) {
    if (!segment.payload) continue;
    TryPayload(segment,
               [&] { segment.payload->Open(context)->Warm(context, segment.calibration.codes); });
  }
}

}  // namespace

void Warm(Context& context, const VersionPtr& version, SideIndex& side) {
  const Definition& definition = *version->definition;
  context.BeginStage("warming");
  const auto table_wide = FindTableWideIndex(context, version, side);
  if (table_wide) WarmSegments(context, *table_wide);
  std::vector<Part> parts;
  for (const auto& [id, bucket] : version->buckets) {
    const auto tree = bucket->reader().Select(context, nullptr)->tree();
    parts.insert(parts.end(), tree->parts.begin(), tree->parts.end());
    for (const Segment& segment : bucket->coverage().segments()) {
      if (!segment.payload || segment.HasFormerMetric(context)) continue;
      segment.payload->Open(context)->Warm(context, segment.calibration.codes);
    }
  }
  for (const Part& part : parts) {
    for (const DataFile* file : part.file->StoredFiles()) file->Source(context)->Warm();
    WarmColumns(context, definition, *part.file);
  }
  for (const auto& coverage : FindTextIndexes(context, version, side)) coverage->Warm(context);
  const std::optional<SearchedField> searched = FindSearchedField(context, version, side);
  if (searched && searched->coverage) WarmSegments(context, *searched->coverage);
  for (size_t i = 0; searched && i < parts.size(); ++i) {
    WarmVectors(context, searched->field.column, parts[i]);
    context.Advance(parts[i].live_rows());
  }
}

}  // namespace lakevec
