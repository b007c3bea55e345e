#include "lakevec/table/version/index_coverage.h"

#include <algorithm>

#include "lakevec/format/java_string.h"

namespace lakevec {
namespace {

// The row counts of pruned files cannot be checked against the files, and hiding a row costs a bit.
// So a payload that claims more rows than its own size could account for is ignored.
constexpr int64_t kMaxPrunedRowsPerPayloadByte = 64;

// Index metadata that does not parse is stale, or belongs to another engine, and is no error.
template <typename Parse>
auto ParseLeniently(Parse parse) -> std::optional<decltype(parse())> try {
  return parse();
} catch (const Error&) {
  return std::nullopt;
}

bool ListsAllOf(const std::optional<SourceMeta>& listed, const SourceMeta& present) {
  return listed && listed->level == present.level && !present.files.empty() &&
         std::ranges::all_of(present.files, [&](const SourceMeta::File& file) {
           return std::ranges::count(listed->files, file) == 1;
         });
}

Calibration CalibrationOf(const IndexFileMeta& file) {
  const auto decode = [&] {
    return DecodeProperties(file.global->index_meta.value_or(""), Errc::kCorrupt);
  };
  return Calibration::FromProperties(ParseLeniently(decode).value_or(Properties()));
}

}  // namespace

size_t Segment::ChooseRerankCount(size_t k, double recall) const {
  // A level that is too small to train on has an ivf-flat payload, or is scanned.
  const auto type =
      std::cmp_less(file->rows, kMinRowsForModel) ? std::nullopt : FindIndexType(file->type);
  return calibration.ChooseRerankCount(k, recall, type.value_or(IndexType::kIvfFlat));
}

// By Java's rule, a payload covers a level only if it lists exactly that level's files, and no
// other payload does. A level from which a split's planner pruned files would lose its payload by
// that rule, so for such a level a payload may list a superset.
IndexCoverage::IndexCoverage(const BucketLayout& layout, bool may_be_pruned) : layout_(layout) {
  std::vector<std::optional<SourceMeta>> lists;  // By index file: the sources that it lists.
  for (const IndexFileMeta& file : layout.index_files()) {
    const auto decode = [&] { return SourceMeta::Decode(*file.global->source_meta); };
    lists.push_back(IsPayload(*layout.definition(), file) ? ParseLeniently(decode) : std::nullopt);
  }
  for (const SortedRun& run : std::span(layout.runs()).first(layout.upper_runs())) {
    IndexSources present = SourcesOf(layout, run);
    const bool pruned =
        may_be_pruned && std::ranges::count(lists, std::optional(present.meta)) == 0;
    const auto fits = [&](const std::optional<SourceMeta>& listed) {
      return pruned ? ListsAllOf(listed, present.meta) : listed == present.meta;
    };
    if (std::ranges::count_if(lists, fits) != 1) continue;
    const size_t found = std::ranges::find_if(lists, fits) - lists.begin();
    const SourceMeta& listed = lists[found].value();
    const IndexFileMeta& file = layout.index_files()[found];
    if ((listed.rows() - present.meta.rows()) / kMaxPrunedRowsPerPayloadByte > file.size) continue;

    const auto payload = file.size > 0 ? layout.store().OpenPayload(
                                             layout.definition(), layout.id(), file, listed.rows())
                                       : nullptr;
    const auto parse = [&] { return CalibrationOf(file); };
    segments_.push_back({pruned ? AddPrunedFiles(present, listed, payload) : std::move(present),
                         &file, payload, payload ? payload->CalibrationOnce(parse) : parse()});
  }
}

IndexSources IndexCoverage::AddPrunedFiles(const IndexSources& present, const SourceMeta& listed,
                                           const std::shared_ptr<const Payload>& payload) {
  IndexSources sources{listed};
  for (const SourceMeta::File& file : listed.files) {
    const auto found = std::ranges::find(present.meta.files, file);
    if (found != present.meta.files.end()) {
      sources.parts.push_back(present.parts[found - present.meta.files.begin()]);
      continue;
    }
    sources.parts.push_back(layout_.parts().size() + pruned_files_.size());
    pruned_files_.push_back(
        {{std::make_shared<DataFile>(file.name, file.rows, layout_.definition())}, payload});
  }
  return sources;
}

const Segment* IndexCoverage::FindSegment(int32_t level) const {
  const auto found =
      std::ranges::find(segments_, level, [](const Segment& s) { return s.sources.meta.level; });
  return found == segments_.end() ? nullptr : &*found;
}

size_t IndexCoverage::CountUnindexedFiles() const {
  size_t count = layout_.files().size() - layout_.level0_files().size();
  for (const Segment& segment : segments_) count -= segment.sources.parts.size();
  return count;
}

IndexSources SourcesOf(const BucketLayout& layout, const SortedRun& run) {
  const std::vector<ManifestEntry>& files = layout.files();
  IndexSources sources{{.level = run.level}};
  for (uint32_t i = run.begin; i < run.end; ++i) {
    if (CanBeIndexed(files[i].file)) sources.parts.push_back(i);
  }
  std::ranges::sort(sources.parts, JavaStringLess,
                    [&](uint32_t i) -> const std::string& { return files[i].file.name; });
  for (const uint32_t i : sources.parts) {
    sources.meta.files.push_back({files[i].file.name, files[i].file.rows});
  }
  return sources;
}

bool IsPayload(const Definition& definition, const IndexFileMeta& file) {
  const std::optional<IndexDefinition>& index = definition.index;
  return index && file.type == index->type && file.global &&
         file.global->field_id == index->field_id && file.global->source_meta;
}

bool IsVectorPayload(const Definition& definition, const IndexFileMeta& file) {
  if (!file.global || !file.global->source_meta) return false;
  const auto field = std::ranges::find(definition.stored, file.global->field_id, &Field::id);
  return field != definition.stored.end() && field->type.is_float_vector();
}

}  // namespace lakevec
