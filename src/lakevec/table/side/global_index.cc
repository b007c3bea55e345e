#include "lakevec/table/side/global_index.h"

#include <algorithm>

#include "lakevec/ann/open_index.h"
#include "lakevec/base/bytes.h"
#include "lakevec/base/text.h"
#include "lakevec/table/side/column_coverage.h"

namespace lakevec {
namespace {

bool IsIndexOf(const IndexFileMeta& file, int32_t field_id) {
  return file.global && file.global->field_id == field_id;
}

// Java records which snapshot it scanned as "DEIX", a version and the id. pypaimon records nothing.
std::optional<int64_t> ScannedSnapshot(const GlobalIndexMeta& index) {
  constexpr std::string_view kHead{"DEIX\0\0\0\1", 8};
  const std::string meta = index.source_meta.value_or("");
  if (meta.size() != kHead.size() + sizeof(int64_t) || !meta.starts_with(kHead))
    return std::nullopt;
  return ByteReader(std::string_view(meta).substr(kHead.size())).Big<int64_t>();
}

// Whether the vectors of a part may have changed since `index` was built. A file's sequence number
// is the id of the snapshot that added it, or the highest among the files that were compacted into
// it.
bool MayBeStale(const Bucket& bucket, size_t part, size_t column, const GlobalIndexMeta& index) {
  const DataFileMeta& file = bucket.files()[bucket.OriginOf(part, column).file].file;
  const DataFileMeta& anchor = bucket.files()[bucket.OriginOf(part).file].file;
  const bool is_compacted = file.source == kCompactedFile;
  // Unless this option is IGNORE, writers refuse to update an indexed column, or drop its index.
  const bool updates_leave_index =
      Lower(Trim(Options(bucket.definition()->schema.options)
                     .Text("global-index.column-update-action"))) == "ignore";
  if (const std::optional<int64_t> scanned = ScannedSnapshot(index)) {
    return file.max_sequence > *scanned && (updates_leave_index || !is_compacted);
  }
  return updates_leave_index && (is_compacted || file.max_sequence > anchor.max_sequence);
}

// `sources` are those of the bucket's parts.
SideSegment ListSegment(const Bucket& bucket, std::span<const SideSource> sources, size_t column,
                        const IndexFileMeta& file) {
  const GlobalIndexMeta& index = file.global.value();
  if (index.first_row < 0 || index.last_row < index.first_row ||
      index.last_row - index.first_row >= INT32_MAX || index.last_row == INT64_MAX) {
    Fail(Errc::kCorrupt, "{} claims the row ids {} to {}", file.name, index.first_row,
         index.last_row);
  }
  SideSegment segment{.name = file.name,
                      .bytes = file.size,
                      .vectors = file.rows,
                      .external_path = file.external_path};
  int64_t next_id = index.first_row;
  const auto skip_to = [&](int64_t id) {
    if (id > next_id) segment.sources.push_back({.rows = id - next_id});
  };
  const std::vector<RowIdSlice>& slices = bucket.slices();
  const auto lies_before = [&](const RowIdSlice& slice) {
    return slice.first_id + slice.rows <= next_id;
  };
  for (size_t part = std::ranges::partition_point(slices, lies_before) - slices.begin();
       part < slices.size() && slices[part].first_id <= index.last_row; ++part) {
    if (MayBeStale(bucket, part, column, index)) continue;
    const int64_t first_id = std::max(slices[part].first_id, index.first_row);
    skip_to(first_id);
    next_id = std::min(slices[part].first_id + slices[part].rows, index.last_row + 1);
    SideSource& source = segment.sources.emplace_back(sources[part]);
    source.first += first_id - slices[part].first_id;
    source.rows = next_id - first_id;
  }
  skip_to(index.last_row + 1);
  return segment;
}

void ReadMetricAndDimension(const Store& store, const SideColumn* earlier, SideColumn& column) {
  if (earlier != nullptr && earlier->segments.front().name == column.segments.front().name) {
    column.dim = earlier->dim;
    column.metric = earlier->metric;
    return;
  }
  for (const SideSegment& segment : column.segments) {
    try {
      const auto source = store.Opener(GlobalPayloadPath(store, segment), segment.bytes)();
      const IndexFacts facts = OpenIndex(source, segment.ordinals())->facts();
      column.dim = static_cast<int32_t>(facts.dim);
      column.metric = MetricName(facts.metric);
      return;
    } catch (const Error& error) {
      if (!IsDamage(error) || &segment == &column.segments.back()) throw;
    }
  }
}

}  // namespace

const IndexFileMeta* FindGlobalPayload(const Version& version, size_t column) {
  if (!version.definition->evolves) return nullptr;
  const IndexFileMeta* other = nullptr;
  for (const auto& [id, bucket] : version.buckets) {
    for (const IndexFileMeta& file : bucket->index_files()) {
      if (!IsIndexOf(file, version.definition->stored[column].id)) continue;
      if (FindIndexType(file.type)) return &file;
      other = &file;
    }
  }
  return other;
}

std::optional<Metric> RecordedMetric(const IndexFileMeta& payload) try {
  const Properties meta =
      DecodeProperties(payload.global.value().index_meta.value_or(""), Errc::kCorrupt);
  return FindMetric(Options(meta).Text("distance.metric"));
} catch (const Error&) {
  return std::nullopt;  // Each type has its own form, which need not be JSON.
}

std::optional<SideColumn> ListGlobalIndex(const Version& version, size_t column,
                                          const SideColumn* earlier) {
  const Field& field = version.definition->stored[column];
  const IndexFileMeta* any = FindGlobalPayload(version, column);
  if (any == nullptr || !FindIndexType(any->type)) return std::nullopt;
  SideColumn listed{.field_id = field.id, .type = any->type, .is_global = true};
  for (const auto& [id, bucket] : version.buckets) {
    const std::vector<SideSource> sources = SourcesOfParts(*bucket, column);
    for (const IndexFileMeta& file : bucket->index_files()) {
      if (!IsIndexOf(file, field.id) || file.type != listed.type || id.bucket < 0) continue;
      listed.segments.push_back(ListSegment(*bucket, sources, column, file));
    }
  }
  if (listed.segments.empty()) return std::nullopt;
  std::ranges::stable_sort(listed.segments, std::greater(), &SideSegment::vectors);
  ReadMetricAndDimension(*version.store, earlier, listed);
  if (!FindSideColumn(*version.definition, listed)) {
    Fail(Errc::kCorrupt, "the global index of column '{}', which is {}, has {} dimensions",
         field.name, field.type.ToString(), listed.dim);
  }
  return listed;
}

}  // namespace lakevec
