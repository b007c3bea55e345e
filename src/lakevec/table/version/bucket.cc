#include "lakevec/table/version/bucket.h"

#include <algorithm>
#include <map>

#include "lakevec/format/deletion_vector.h"
#include "lakevec/table/version/merge_on_read.h"
#include "lakevec/table/version/row_selection.h"

namespace lakevec {
namespace {

constexpr size_t kRememberedFilters = 32;

// Only a payload vouches for the rows of files that a split leaves out, and each row costs a bit.
constexpr int64_t kMaxAbsentRowsPerPayloadByte = 64;

// What does not parse is stale, or is another engine's business.
template <typename Parse>
auto ParseLeniently(Parse parse) -> std::optional<decltype(parse())> try {
  return parse();
} catch (const Error&) {
  return std::nullopt;
}

// Whether a payload lists all of these files, and perhaps more.
bool Covers(const std::optional<SourceMeta>& claim, const SourceMeta& present) {
  return claim && claim->level == present.level && !present.files.empty() &&
         std::ranges::all_of(present.files, [&](const SourceMeta::File& file) {
           return std::ranges::count(claim->files, file) == 1;
         });
}

}  // namespace

size_t LsmTree::live_rows(const SortedRun& run) const {
  size_t rows = 0;
  for (uint32_t i = run.begin; i < run.end; ++i) rows += parts[i].live_rows();
  return rows;
}

size_t LsmTree::MemoryBytes() const {
  size_t bytes = own_bytes;
  for (const Part& part : parts) {
    bytes += sizeof(Part) + (part.hidden ? part.hidden->MemoryBytes() : 0);
  }
  return bytes;
}

Bucket::Bucket(std::shared_ptr<Store> store, std::shared_ptr<const Definition> definition,
               BucketId id, std::vector<ManifestEntry> files,
               std::vector<IndexFileMeta> index_files, std::optional<RowRanges> planned)
    : store_(std::move(store)),
      definition_(std::move(definition)),
      id_(std::move(id)),
      files_(std::move(files)),
      index_files_(std::move(index_files)),
      planned_(std::move(planned)) {
  ArrangeRuns();
  FindSegments();
}

void Bucket::ArrangeRuns() {
  std::vector<std::pair<ManifestEntry, Part>> files;
  for (ManifestEntry& entry : files_) {
    Part part{store_->OpenDataFile(definition_, id_, entry.file)};
    files.emplace_back(std::move(entry), std::move(part));
  }
  std::ranges::stable_sort(files, [](const auto& a, const auto& b) {
    const int32_t level = a.first.file.level;
    if (level != b.first.file.level) return level > b.first.file.level;
    return level > 0 && a.second.file->min_key() < b.second.file->min_key();
  });
  for (uint32_t i = 0; i < files.size(); ++i) {
    files_[i] = std::move(files[i].first);
    parts_.push_back(std::move(files[i].second));
    const int32_t level = files_[i].file.level;
    if (level == 0 || runs_.empty() || runs_.back().level != level) {
      runs_.push_back({level, i, i, level == 0 && definition_->owned()});
      upper_runs_ += level > 0 ? 1 : 0;
    } else if (parts_[i].file->min_key() <= parts_[i - 1].file->max_key()) {
      Fail(Errc::kCorrupt, "{} and {} are both at level {}, but their keys overlap",
           parts_[i - 1].file->path(), parts_[i].file->path(), level);
    }
    ++runs_.back().end;
  }
}

bool Bucket::IsPayload(const IndexFileMeta& file) const {
  const std::optional<IndexDefinition>& index = definition_->index;
  return index && file.type == index->type && file.global &&
         file.global->field_id == index->field_id && file.global->source_meta;
}

bool Bucket::IsVectorPayload(const IndexFileMeta& file) const {
  if (!file.global || !file.global->source_meta) return false;
  const auto field = std::ranges::find(definition_->stored, file.global->field_id, &Field::id);
  return field != definition_->stored.end() && field->type.is_float_vector();
}

IndexSources Bucket::SourcesOf(const SortedRun& run) const {
  IndexSources sources{{.level = run.level}};
  for (uint32_t i = run.begin; i < run.end; ++i) {
    if (CanBeIndexed(files_[i].file)) sources.parts.push_back(i);
  }
  std::ranges::sort(sources.parts, JavaStringLess,
                    [&](uint32_t i) -> const std::string& { return files_[i].file.name; });
  for (const uint32_t i : sources.parts) {
    sources.meta.files.push_back({files_[i].file.name, files_[i].file.rows});
  }
  return sources;
}

size_t Segment::ChooseRerankCount(size_t k, double recall) const {
  // A small level is flat, or else scanned.
  const auto type =
      std::cmp_less(file->rows, kMinRowsForModel) ? std::nullopt : FindIndexType(file->type);
  return calibration.ChooseRerankCount(k, recall, type.value_or(IndexType::kIvfFlat));
}

// Java's rule: a payload counts only if it lists exactly its level's files, and no other does.
// Applied to a pruned level, that rule would lose the payload, so there a longer list will do.
void Bucket::FindSegments() {
  std::vector<std::optional<SourceMeta>> claims;
  for (const IndexFileMeta& file : index_files_) {
    const auto decode = [&] { return SourceMeta::Decode(*file.global->source_meta); };
    claims.push_back(IsPayload(file) ? ParseLeniently(decode) : std::nullopt);
  }
  for (const SortedRun& run : std::span(runs_).first(upper_runs_)) {
    IndexSources sources = SourcesOf(run);
    const bool pruned = planned_ && std::ranges::count(claims, std::optional(sources.meta)) == 0;
    const auto fits = [&](const std::optional<SourceMeta>& claim) {
      return pruned ? Covers(claim, sources.meta) : claim == sources.meta;
    };
    if (std::ranges::count_if(claims, fits) != 1) continue;
    const auto claim = std::ranges::find_if(claims, fits);
    const IndexFileMeta& file = index_files_[claim - claims.begin()];
    if (((*claim)->rows() - sources.meta.rows()) / kMaxAbsentRowsPerPayloadByte > file.size) {
      continue;
    }
    if (pruned) sources = AdoptSources(sources, **claim);
    Segment& segment = segments_.emplace_back();
    segment.file = &file;
    if (segment.file->size > 0) {
      segment.payload = store_->OpenPayload(definition_, id_, *segment.file, sources.meta.rows());
    }
    const auto decode = [&] {
      return DecodeProperties(segment.file->global->index_meta.value_or(""), Errc::kCorrupt);
    };
    segment.calibration =
        Calibration::FromProperties(ParseLeniently(decode).value_or(Properties()));
    segment.sources = std::move(sources);
  }
}

IndexSources Bucket::AdoptSources(const IndexSources& present, const SourceMeta& claim) {
  IndexSources sources{claim};
  for (const SourceMeta::File& file : claim.files) {
    const auto found = std::ranges::find(present.meta.files, file);
    if (found != present.meta.files.end()) {
      sources.parts.push_back(present.parts[found - present.meta.files.begin()]);
      continue;
    }
    DataFileMeta absent = files_[present.parts.front()].file;
    absent.rows = file.rows;
    const auto refuse = [name = file.name]() -> std::shared_ptr<const ByteSource> {
      Fail(Errc::kInvalidArgument, "{} is not in the split", name);
    };
    sources.parts.push_back(parts_.size());
    parts_.push_back(
        {std::make_shared<DataFile>(file.name, refuse, absent, definition_, definition_->schema)});
  }
  return sources;
}

const Segment* Bucket::FindSegment(int32_t level) const {
  const auto found =
      std::ranges::find(segments_, level, [](const Segment& s) { return s.sources.meta.level; });
  return found == segments_.end() ? nullptr : &*found;
}

size_t Bucket::CountUnindexedFiles() const {
  size_t count = files_.size() - level0_files().size();
  for (const Segment& segment : segments_) count -= segment.sources.parts.size();
  return count;
}

std::span<const ManifestEntry> Bucket::level0_files() const {
  return std::span(files_).last(runs_.size() - upper_runs_);
}

std::span<const ManifestEntry> Bucket::visible_files() const {
  if (id_.bucket < 0) return {};  // Its rows await a real bucket.
  const bool all = !has_level0() || !definition_->unique_above_level0;
  return std::span(files_).first(all ? files_.size() : runs_[upper_runs_].begin);
}

int64_t Bucket::next_sequence() const {
  int64_t next = 0;
  for (const ManifestEntry& entry : files_) next = std::max(next, entry.file.max_sequence + 1);
  return next;
}

std::shared_ptr<const Bucket> Bucket::With(std::vector<ManifestEntry> files,
                                           std::vector<IndexFileMeta> index_files) const {
  return std::make_shared<Bucket>(store_, definition_, id_, std::move(files),
                                  std::move(index_files));
}

std::shared_ptr<const Bucket> Bucket::Appending(std::span<const ManifestEntry> entries) const {
  std::vector<ManifestEntry> files = files_;
  files.insert(files.end(), entries.begin(), entries.end());
  return With(std::move(files), index_files_);
}

bool Bucket::SameContents(const Bucket& other) const {
  return definition_ == other.definition_ && files_ == other.files_ &&
         index_files_ == other.index_files_;
}

std::shared_ptr<LsmTree> Bucket::ReadDeletions(Context& context) const {
  auto tree = std::make_shared<LsmTree>(LsmTree{parts_, runs_});
  std::map<std::string_view, Part*> by_name;
  for (size_t i = 0; i < files_.size(); ++i) by_name[files_[i].file.name] = &tree->parts[i];
  for (const IndexFileMeta& file : index_files_) {
    if (file.type != kDeletionVectorsType || !file.deletion_ranges) continue;
    const auto size = planned_ ? std::nullopt : std::optional(file.size);  // A split has none.
    auto source = store_->Opener(store_->IndexPath(*definition_, id_, file), size)();
    const Blob whole = ReadAhead(source, {0, source->size()});
    for (const DeletionRange& range : *file.deletion_ranges) {
      const auto found = by_name.find(range.data_file);
      if (found == by_name.end()) continue;
      Part& part = *found->second;
      if (planned_) part.file->CheckRows(context);
      part.hidden = std::make_shared<Bitmap>(ReadDeletionVector(*source, range, part.file->rows()));
    }
  }

  // Writers should leave no retractions where readers do not merge, but old ones do not say so.
  for (size_t i = 0; i < files_.size() && definition_->unique_above_level0; ++i) {
    Part& part = tree->parts[i];
    if (files_[i].file.level == 0 || files_[i].file.retractions == 0) continue;
    const auto stamps = part.file->ReadStamps(context);
    auto hidden = part.hidden ? std::make_shared<Bitmap>(*part.hidden)
                              : std::make_shared<Bitmap>(part.file->rows());
    for (size_t row = 0; row < stamps->kinds.size(); ++row) {
      if (IsRetraction(stamps->kinds[row])) hidden->Set(row);
    }
    if (hidden->count() > 0) part.hidden = std::move(hidden);
  }
  if (planned_) HideUnplannedRows(context, *tree);
  return tree;
}

void Bucket::HideUnplannedRows(Context& context, LsmTree& tree) const {
  const auto hide_all_but = [&](uint32_t i, std::vector<PositionRange> ranges) {
    Part& part = tree.parts[i];
    Bitmap hidden = part.hidden ? *part.hidden : Bitmap(part.file->rows());
    std::ranges::sort(ranges, {}, &PositionRange::first);
    int64_t next = 0;
    for (const PositionRange range : ranges) {
      hidden.SetRange(next, range.first);
      next = std::max(next, range.last + 1);
    }
    hidden.SetRange(next, hidden.size());
    if (hidden.count() > 0) part.hidden = std::make_shared<Bitmap>(std::move(hidden));
  };
  for (uint32_t i = 0; i < files_.size(); ++i) {
    const auto ranges = planned_->find(files_[i].file.name);
    if (ranges == planned_->end()) continue;
    tree.parts[i].file->CheckRows(context);
    hide_all_but(i, ranges->second);
  }
  for (const Segment& segment : segments_) {
    for (const uint32_t i : segment.sources.parts) {
      if (i < files_.size()) continue;
      segment.HasFormerMetric(context);  // Loading the payload checks the size that it claims.
      hide_all_but(i, {});
    }
  }
}

std::shared_ptr<const LsmTree> Bucket::Stored(Context& context) const {
  return stored_.Get(context.memory(), [&] { return ReadDeletions(context); });
}

std::shared_ptr<const LsmTree> Bucket::Visible(Context& context) const {
  const bool postponed = id_.bucket < 0;
  const bool one_clean_run =
      runs_.size() == 1 &&
      std::ranges::all_of(files_, [](const ManifestEntry& e) { return e.file.retractions == 0; });
  if (!postponed && (definition_->unique_above_level0 ? !has_level0() : one_clean_run)) {
    return Stored(context);
  }
  return visible_.Get(context.memory(), [&] {
    if (postponed) return std::make_shared<LsmTree>();
    auto tree = std::make_shared<LsmTree>(*Stored(context));
    if (definition_->unique_above_level0) {
      tree->parts.resize(runs_[upper_runs_].begin);
      tree->runs.resize(upper_runs_);
    } else {
      MergeOnRead(context, definition_, *tree);
    }
    return tree;
  });
}

std::shared_ptr<const Cached<Selection>> Bucket::SlotFor(const Filter& filter) const {
  const std::lock_guard lock(mutex_);
  const auto known = std::ranges::find_if(
      filtered_, [&](const auto& entry) { return entry.first == filter.identity(); });
  if (known == filtered_.end()) {
    filtered_.emplace_front(filter.identity(), std::make_shared<Cached<Selection>>());
  } else {
    filtered_.splice(filtered_.begin(), filtered_, known);
  }
  if (filtered_.size() > kRememberedFilters) filtered_.pop_back();
  return filtered_.front().second;
}

std::shared_ptr<const Selection> Bucket::Select(Context& context, const Filter* filter) const {
  if (filter != nullptr && !PartitionMayMatch(*this, *filter)) {
    return std::make_shared<Selection>(Selection{std::make_shared<LsmTree>()});
  }
  const auto load = [&] {
    const auto tree = filter != nullptr
                          ? std::make_shared<const LsmTree>(SelectRows(context, *this, *filter))
                          : Visible(context);
    return std::make_shared<Selection>(
        Selection{tree, std::vector<Cached<Bitmap>>(segments_.size()), tree->MemoryBytes()});
  };
  return filter != nullptr ? SlotFor(*filter)->Get(context.memory(), load)
                           : unfiltered_.Get(context.memory(), load);
}

}  // namespace lakevec
