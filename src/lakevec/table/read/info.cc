#include "lakevec/table/read/info.h"

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"
#include "lakevec/format/json.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/side/global_index.h"
#include "lakevec/table/side/searched_field.h"

namespace lakevec {
namespace {

Properties Masked(Properties options) {
  constexpr std::array kHints = {"secret",     "password",   "token",    "credential",
                                 "access-key", "access.key", "accesskey"};
  for (auto& [key, value] : options) {
    const std::string lower = Lower(key);
    const auto hinted = [&](const char* hint) { return lower.find(hint) != std::string::npos; };
    if (!key.starts_with("fields.") && std::ranges::any_of(kHints, hinted)) value = "***";
  }
  return options;
}

void DescribePayload(Context& context, const Segment& segment, LevelInfo& level) try {
  level.index = "empty";
  level.index_bytes = segment.file->size;
  if (!segment.payload) return;
  const IndexFacts facts = segment.payload->Open(context)->facts();
  level.index = IndexTypeName(facts.type);
  level.lists = static_cast<int64_t>(facts.lists);
  level.code_bits = facts.lists > 0 ? static_cast<int64_t>(segment.calibration.codes) : 0;
} catch (const Error& error) {
  if (error.code() == Errc::kCancelled) throw;
  level.index = error.code() == Errc::kUnsupported ? segment.file->type : "unreadable";
}

void DescribeBucket(Context& context, const Bucket& bucket, TableInfo& info) {
  const auto tree = bucket.reader().Stored(context);
  for (const SortedRun& run : bucket.runs()) {
    // Each level-0 file is a run of its own, but they are shown together.
    if (&run == bucket.runs().data() || info.levels.back().level != run.level) {
      info.levels.push_back({Store::PartitionPath(*bucket.definition(), bucket.id().partition),
                             bucket.id().bucket, run.level});
    }
    LevelInfo& level = info.levels.back();
    for (uint32_t i = run.begin; i < run.end; ++i) {
      const Part& part = tree->parts[i];
      level.rows += part.file->rows();
      level.deleted_rows += part.file->rows() - static_cast<int64_t>(part.live_rows());
      if (bucket.definition()->evolves) continue;
      ++level.files;
      level.bytes += bucket.files()[i].file.size;
    }
    const Segment* segment = bucket.coverage().FindSegment(run.level);
    if (segment == nullptr) continue;
    DescribePayload(context, *segment, level);
    info.skipped_rows += segment->sources.meta.rows() - segment->file->rows;
    for (const uint32_t part : segment->sources.parts) {
      info.indexed_rows += static_cast<int64_t>(tree->parts[part].live_rows());
    }
  }
  // Under data evolution, parts are not files, and all are shown as one level.
  if (!bucket.definition()->evolves || bucket.runs().empty()) return;
  info.levels.back().files = std::ssize(bucket.files());
  for (const ManifestEntry& entry : bucket.files()) info.levels.back().bytes += entry.file.size;
}

SideIndexInfo DescribeSegments(Context& context, const ColumnCoverage& coverage,
                               const SideFolder& folder) {
  const SideColumn& column = coverage.column();
  SideIndexInfo info{coverage.field().name, column.metric, column.type, folder.path(),
                     std::ssize(column.segments)};
  const auto tree = coverage.Select(context, nullptr)->tree();
  for (const Segment& segment : coverage.segments()) {
    info.bytes += segment.file->size;
    info.skipped_rows += segment.sources.meta.rows() - segment.file->rows;
    // A global index can have thousands of payloads, so those are left to verify.
    if (segment.payload && !column.is_global &&
        !TryPayload(segment, [&] { segment.payload->Open(context); }))
      continue;
    for (const uint32_t part : segment.sources.parts) {
      info.indexed_rows += static_cast<int64_t>(tree->parts[part].live_rows());
    }
  }
  return info;
}

TextIndexInfo DescribeText(Context& context, const TextCoverage& coverage,
                           const SideFolder& folder) {
  const std::vector<SideSegment>& segments = coverage.column().segments;
  TextIndexInfo info{coverage.name(), coverage.language(), folder.path(), std::ssize(segments)};
  const auto tree = coverage.Select(context, nullptr)->tree();
  for (size_t i = 0; i < segments.size(); ++i) {
    info.bytes += segments[i].bytes;
    if (coverage.IsDamaged(i) || !folder.Has(segments[i])) continue;
    for (const uint32_t part : coverage.segment_sources()[i].parts)
      info.indexed_rows += static_cast<int64_t>(tree->parts[part].live_rows());
  }
  return info;
}

// Fills in the side indexes, and what is said of the column that a search uses by default.
void DescribeIndexes(Context& context, const VersionPtr& version, SideIndex& side,
                     TableInfo& info) {
  if (const std::optional<SearchedField> searched = FindSearchedField(context, version, side)) {
    info.vector = searched->field.name;
    info.dimension = static_cast<int32_t>(searched->field.dim);
    info.metric = MetricName(searched->field.metric);
    info.index = searched->field.index;
    if (searched->coverage && !searched->has_side_index()) {
      info.indexed_rows =
          DescribeSegments(context, *searched->coverage, side.folder()).indexed_rows;
    }
  }
  const auto view = side.Current(context, *version);
  for (const SideColumn& column : view->columns()) {
    if (column.type.empty() || !FindSideColumn(*version->definition, column)) continue;
    if (column.is_text()) {
      info.text_indexes.push_back(
          DescribeText(context, *side.Cover<TextCoverage>(version, view, column), side.folder()));
      continue;
    }
    SideIndexInfo& described = info.side_indexes.emplace_back(
        DescribeSegments(context, *side.Cover(version, view, column), side.folder()));
    described.table_wide = column.is_table_wide;
    if (described.column != info.vector || column.is_table_wide) continue;
    info.indexed_rows = described.indexed_rows;
    info.skipped_rows = described.skipped_rows;
  }
}

}  // namespace

TableInfo Describe(Context& context, const VersionPtr& shared, SideIndex& side) {
  const Version& version = *shared;
  const Definition& definition = *version.definition;
  TableInfo info{.path = version.store->root(),
                 .snapshot_id = version.snapshot_id(),
                 .rows = static_cast<int64_t>(CountRows(context, version)),
                 .primary_key = definition.schema.primary_keys,
                 .partition_by = definition.schema.partition_keys,
                 .buckets = definition.buckets,
                 .merge_engine = std::string(definition.engine.name()),
                 .owned = definition.owned(),
                 .unpublished_files = static_cast<int64_t>(version.UnpublishedFiles()),
                 .tags = version.store->TagNames(),
                 .options = Masked(definition.schema.options)};
  for (const Field& field : definition.schema.fields) {
    info.columns.emplace_back(field.name, field.type.ToString());
  }
  for (const auto& [id, bucket] : version.buckets) DescribeBucket(context, *bucket, info);
  DescribeIndexes(context, shared, side, info);
  return info;
}

std::string DescribeVectorColumn(Context& context, const VersionPtr& version, SideIndex& side,
                                 const std::optional<std::string>& name) {
  const VectorField field = ResolveSearchedField(context, version, side, name).field;
  const IndexFileMeta* global = FindGlobalPayload(*version, field.column);
  const std::string index = field.index.empty() && global != nullptr ? global->type : field.index;
  return WriteReport({{"vector", field.name},
                      {"dimension", OrNull(field.dim)},
                      {"metric", MetricName(field.metric)},
                      {"index", OrNull(index)}});
}

std::string DescribeTextIndexes(Context& context, const Version& version, SideIndex& side) {
  Json indexes = Json::array();
  const auto view = side.Current(context, version);
  for (const SideColumn& column : view->columns()) {
    const std::optional<size_t> position = FindSideColumn(*version.definition, column);
    if (!position || !column.is_text()) continue;
    indexes.push_back({{"column", version.definition->stored[*position].name},
                       {"language", Options(column.options).Text(kLanguageKey)}});
  }
  return WriteReport({{"text_indexes", indexes}});
}

double TableInfo::deleted_share() const {
  double stored = 0;
  double deleted = 0;
  for (const LevelInfo& level : levels) {
    stored += static_cast<double>(level.rows);
    deleted += static_cast<double>(level.deleted_rows);
  }
  return stored > 0 ? deleted / stored : 0;
}

double TableInfo::index_coverage() const {
  if (rows == 0) return index.empty() ? 0 : 1;
  return static_cast<double>(indexed_rows) / static_cast<double>(rows);
}

std::string ToJson(const TableInfo& info) {
  Json columns = Json::object();
  for (const auto& [name, type] : info.columns) columns[name] = type;
  Json levels = Json::array();
  for (const LevelInfo& level : info.levels) {
    levels.push_back({{"partition", OrNull(level.partition)},
                      {"bucket", level.bucket},
                      {"level", level.level},
                      {"files", level.files},
                      {"rows", level.rows},
                      {"deleted_rows", level.deleted_rows},
                      {"bytes", level.bytes},
                      {"index", OrNull(level.index)},
                      {"lists", level.lists},
                      {"code_bits", level.code_bits},
                      {"index_bytes", level.index_bytes}});
  }
  Json side_indexes = Json::array();
  for (const SideIndexInfo& side : info.side_indexes) {
    side_indexes.push_back({{"column", side.column},
                            {"metric", side.metric},
                            {"index", side.index},
                            {"path", side.path},
                            {"segments", side.segments},
                            {"bytes", side.bytes},
                            {"indexed_rows", side.indexed_rows},
                            {"skipped_rows", side.skipped_rows},
                            {"table_wide", side.table_wide}});
  }
  Json text_indexes = Json::array();
  for (const TextIndexInfo& text : info.text_indexes) {
    text_indexes.push_back({{"column", text.column},
                            {"language", text.language},
                            {"path", text.path},
                            {"segments", text.segments},
                            {"bytes", text.bytes},
                            {"indexed_rows", text.indexed_rows}});
  }
  const Json json = {
      {"path", info.path},
      {"snapshot_id", OrNull(info.snapshot_id)},
      {"rows", info.rows},
      {"columns", columns},
      {"primary_key", info.primary_key},
      {"partition_by", info.partition_by},
      {"buckets", info.buckets},
      {"merge_engine", info.merge_engine},
      {"owned", info.owned},
      {"vector", OrNull(info.vector)},
      {"dimension", OrNull(info.dimension)},
      {"metric", OrNull(info.metric)},
      {"index", OrNull(info.index)},
      {"indexed_rows", info.indexed_rows},
      {"index_coverage", info.index_coverage()},
      {"deleted_share", info.deleted_share()},
      {"skipped_rows", info.skipped_rows},
      {"unpublished_files", info.unpublished_files},
      {"total_bytes", info.storage ? Json(info.storage->total_bytes) : Json()},
      {"reclaimable_bytes", info.storage ? Json(info.storage->reclaimable_bytes) : Json()},
      {"levels", levels},
      {"side_indexes", side_indexes},
      {"text_indexes", text_indexes},
      {"tags", info.tags},
      {"options", info.options}};
  return WriteReport(json);
}

}  // namespace lakevec
