#include "lakevec/table/compact/index_upkeep.h"

#include <algorithm>

#include "lakevec/ann/index_builder.h"
#include "lakevec/table/version/level_vectors.h"

namespace lakevec {
namespace {

// Null if the payload is damaged, missing, or for another metric.
std::shared_ptr<const Index> TryOpen(Context& context, const Segment& segment) try {
  auto index = segment.payload->Open(context);
  index->CheckStructure(context);
  return index;
} catch (const Error& error) {
  if (error.code() != Errc::kCorrupt && error.code() != Errc::kNotFound) throw;
  return nullptr;
}

bool Unchanged(const Bucket& bucket, const IndexSources& sources) {
  return std::ranges::any_of(bucket.runs(), [&](const SortedRun& run) {
    return run.level == sources.meta.level && SourcesOf(bucket, run).meta == sources.meta;
  });
}

// Searching so small a level more widely than it needs adds little to a search of the bucket.
bool IsSmallShare(const IndexSources& sources, const Bucket& bucket) {
  constexpr int64_t kBucketRowsPerRow = 16;
  int64_t rows = 0;
  for (const ManifestEntry& entry : bucket.files()) rows += entry.file.rows;
  return static_cast<int64_t>(sources.meta.rows()) * kBucketRowsPerRow <= rows;
}

class LevelIndexer {
 public:
  LevelIndexer(Context& context, const Bucket& bucket, const SortedRun& run)
      : context_(context),
        bucket_(bucket),
        run_(run),
        tree_(bucket.reader().Stored(context)),
        sources_(SourcesOf(bucket, run)),
        vectors_(ResolveVectorField(*bucket.definition()), *tree_, sources_) {}

  // Reuses the IVF model of the largest payload whose level was merged away, and maps that
  // payload's ordinals to those of the new level.
  void Inherit(const Bucket& before, const LsmTree& survivors) {
    const Segment* largest = nullptr;
    for (const Segment& segment : before.coverage().segments()) {
      if (!segment.payload || !segment.calibration.baseline ||
          Unchanged(bucket_, segment.sources)) {
        continue;
      }
      if (largest == nullptr || segment.file->rows > largest->file->rows) largest = &segment;
    }
    if (largest == nullptr) return;
    old_index_ = std::dynamic_pointer_cast<const IvfIndex>(TryOpen(context_, *largest));
    if (!old_index_) return;

    predecessor_ = {old_index_.get(), *largest->calibration.baseline};
    KeyLookup lookup(context_, tree_->parts, {&run_, 1});
    for (const uint32_t source : largest->sources.parts) {
      const Part& part = survivors.parts[source];
      const auto keys = part.file->ReadKeys(context_);
      context_.Check();
      for (uint32_t position = 0; position < keys->size(); ++position) {
        const auto row = part.Hides(position) ? std::nullopt : lookup.Find((*keys)[position]);
        predecessor_.new_ordinals.push_back(row ? vectors_.OrdinalOf(*row) : Predecessor::kGone);
      }
    }
  }

  // `opened` keeps the payload's lists, which calibration loads, warm for the first search.
  IndexFileMeta Build(NewFiles& new_files, Pins& opened, bool calibrates) {
    const IndexDefinition& index = *bucket_.definition()->index;
    IndexFileMeta file{.type = index.type, .name = new_files.Name("index-")};
    const std::string path = bucket_.store().IndexPath(*bucket_.definition(), bucket_.id(), file);

    const BuildOptions options = index.ToBuildOptions();
    new_files.StartSync();
    IndexBuilder builder(context_, vectors_, options);
    const auto sink = new_files.Create(path);
    builder.Write(old_index_ ? &predecessor_ : nullptr, *sink);
    sink->Finish();
    new_files.StartSync();
    file.rows = static_cast<int64_t>(builder.rows());
    file.size = static_cast<int64_t>(bucket_.store().files().Open(path)->size());

    std::string index_meta;  // Java leaves it empty when the file is.
    if (file.rows > 0) {
      const auto payload = bucket_.store().OpenPayload(bucket_.definition(), bucket_.id(), file,
                                                       vectors_.ordinals());
      const Calibration calibration = builder.Measure(*payload->Open(context_), calibrates);
      index_meta = EncodeProperties(calibration.ToProperties(options.type));
      opened.push_back(payload);
    }
    file.global = sources_.meta.ToGlobalIndex(index.field_id, index_meta);
    return file;
  }

 private:
  Context& context_;
  const Bucket& bucket_;
  SortedRun run_;
  std::shared_ptr<const LsmTree> tree_;
  IndexSources sources_;
  LevelVectors vectors_;
  std::shared_ptr<const IvfIndex> old_index_;
  Predecessor predecessor_{};
};

}  // namespace

std::shared_ptr<const Bucket> UpdateIndex(Context& context, const Bucket& before,
                                          const LsmTree& survivors,
                                          const std::shared_ptr<const Bucket>& after,
                                          IndexScope scope, NewFiles& new_files) {
  const Definition& definition = *after->definition();
  std::vector<IndexFileMeta> files = after->index_files();
  std::erase_if(files, [&](const IndexFileMeta& file) {
    return IsVectorPayload(*after->definition(), file);
  });

  const bool only_changed = scope <= IndexScope::kShortLivedLevel;
  const auto keeps = [&](const Segment& segment) {
    if (scope == IndexScope::kAfresh) {
      return new_files.Has(after->store().IndexPath(definition, after->id(), *segment.file));
    }
    return only_changed || !segment.payload || TryOpen(context, segment);
  };
  Pins opened;
  const size_t levels = definition.index ? after->upper_runs() : 0;
  for (const SortedRun& run : std::span(after->runs()).first(levels)) {
    const Segment* segment = after->coverage().FindSegment(run.level);
    if (segment != nullptr && keeps(*segment)) {
      files.push_back(*segment->file);
      continue;
    }
    const IndexSources sources = SourcesOf(*after, run);
    const bool changed = !Unchanged(before, sources);
    if (sources.meta.rows() == 0 || (!changed && only_changed)) continue;
    LevelIndexer indexer(context, *after, run);
    if (changed && scope != IndexScope::kAfresh) indexer.Inherit(before, survivors);
    const bool calibrates = scope != IndexScope::kShortLivedLevel || !IsSmallShare(sources, *after);
    files.push_back(indexer.Build(new_files, opened, calibrates));
  }
  if (std::ranges::is_permutation(files, after->index_files())) return after;
  return after->With(after->files(), std::move(files));
}

}  // namespace lakevec
