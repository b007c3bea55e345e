#include "lakevec/table/compact/rebase.h"

#include <algorithm>
#include <map>

#include "lakevec/table/compact/compaction.h"

namespace lakevec {
namespace {

// A bucket's parts, by the names of their files.
class BucketParts {
 public:
  BucketParts(Context& context, const Bucket& bucket)
      : bucket_(bucket), tree_(bucket.reader().Stored(context)) {
    for (size_t i = 0; i < bucket.files().size(); ++i)
      part_by_name_[bucket.files()[i].file.name] = i;
  }

  const Bucket& bucket() const { return bucket_; }
  const Part* Find(const ManifestEntry& entry) const {
    const auto found = part_by_name_.find(entry.file.name);
    const bool same = found != part_by_name_.end() && bucket_.files()[found->second] == entry;
    return same ? &tree_->parts[found->second] : nullptr;
  }
  std::vector<ManifestEntry> FilesNotIn(const BucketParts& other) const {
    std::vector<ManifestEntry> files = bucket_.files();
    std::erase_if(files, [&](const ManifestEntry& entry) { return other.Find(entry) != nullptr; });
    return files;
  }

 private:
  const Bucket& bucket_;
  std::shared_ptr<const LsmTree> tree_;
  std::map<std::string_view, size_t> part_by_name_;
};

// Each key was live in one row of the inputs. If that row is not live now, the key is deleted or
// lives in a newer file, so its copy among `outputs` must be hidden. Returns false if a row came
// back to life, as by a restore.
bool HideChangedRows(Context& context, const BucketParts& before, const BucketParts& now,
                     std::span<const ManifestEntry> inputs, std::vector<Part>& outputs) {
  std::vector<Bitmap> hidden;
  for (const Part& part : outputs) {
    hidden.push_back(part.hidden ? *part.hidden : Bitmap(part.file->rows()));
  }
  const SortedRun run{.end = static_cast<uint32_t>(outputs.size())};
  KeyLookup lookup(context, outputs, {&run, 1});
  for (const ManifestEntry& input : inputs) {
    context.Check();
    const Part& old = *before.Find(input);
    const Part* current = now.Find(input);
    std::shared_ptr<const Keys> keys;
    for (uint32_t row = 0; row < old.file->rows(); ++row) {
      const bool gone = current == nullptr || current->Hides(row);
      if (gone == old.Hides(row)) continue;
      if (!gone) return false;
      if (!keys) keys = old.file->ReadKeys(context);
      if (const auto copy = lookup.Find((*keys)[row])) hidden[copy->source].Set(copy->position);
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (hidden[i].count() > 0) outputs[i].hidden = std::make_shared<Bitmap>(std::move(hidden[i]));
  }
  return true;
}

// Replaces the compaction's inputs with its outputs in `files`, and rewrites the deletion vectors
// in `index_files`. Returns false if the compaction must be redone.
bool ReplaceFiles(Context& context, const BucketParts& before, const BucketParts& after,
                  const BucketParts& now, NewFiles& new_files, std::vector<ManifestEntry>& files,
                  std::vector<IndexFileMeta>& index_files) {
  const std::vector<ManifestEntry> inputs = before.FilesNotIn(after);
  const std::vector<ManifestEntry> outputs = after.FilesNotIn(before);
  if (inputs.empty()) return true;
  // A rival has merged the oldest input too.
  if (now.Find(inputs.front()) == nullptr) return false;
  std::erase_if(files, [&](const ManifestEntry& e) { return before.Find(e) && !after.Find(e); });
  const auto in_the_way = [&](const ManifestEntry& entry) {
    return !outputs.empty() && entry.file.level == outputs.front().file.level;
  };
  if (std::ranges::any_of(files, in_the_way)) return false;

  std::vector<Part> parts;
  for (const ManifestEntry& entry : outputs) parts.push_back(*after.Find(entry));
  if (!HideChangedRows(context, before, now, inputs, parts)) return false;
  for (const ManifestEntry& entry : files) parts.push_back(*now.Find(entry));
  files.insert(files.begin(), outputs.begin(), outputs.end());
  ReplaceDeletionFile(context, now.bucket(), files, parts, new_files, index_files);
  return true;
}

}  // namespace

std::shared_ptr<const Bucket> Rebase(Context& context, const Bucket& before, const Bucket& after,
                                     const Bucket& now, NewFiles& new_files) try {
  if (!now.definition()->unique_above_level0 || now.definition() != before.definition() ||
      before.has_level0() || now.has_level0()) {
    return nullptr;
  }
  std::vector<ManifestEntry> files = now.files();
  std::vector<IndexFileMeta> index_files = now.index_files();
  std::erase_if(index_files, [&](const IndexFileMeta& file) {
    return IsVectorPayload(*now.definition(), file);
  });
  if (!ReplaceFiles(context, {context, before}, {context, after}, {context, now}, new_files, files,
                    index_files)) {
    return nullptr;
  }

  const auto is_new = [&](const IndexFileMeta& file) {
    return std::ranges::count(before.index_files(), file) == 0;
  };
  const auto bare = now.With(files, index_files);
  for (const SortedRun& run : bare->runs()) {
    const auto covering = [&](const Bucket& bucket) -> const IndexFileMeta* {
      const Segment* segment = bucket.coverage().FindSegment(run.level);
      return segment && segment->sources.meta == SourcesOf(*bare, run).meta ? segment->file
                                                                            : nullptr;
    };
    const IndexFileMeta* ours = covering(after);
    if (const IndexFileMeta* payload = ours && is_new(*ours) ? ours : covering(now)) {
      index_files.push_back(*payload);
    }
  }
  for (const IndexFileMeta& file : after.index_files()) {
    if (!is_new(file) || std::ranges::count(index_files, file) > 0) continue;
    new_files.Discard(now.store().IndexPath(*now.definition(), now.id(), file));
  }
  return now.With(std::move(files), std::move(index_files));
} catch (const Error& error) {
  if (error.code() != Errc::kNotFound) throw;
  return nullptr;  // Files needed for the comparison have expired.
}

std::shared_ptr<const Bucket> CloseLevelGaps(const std::shared_ptr<const Bucket>& bucket) {
  std::vector<ManifestEntry> files = bucket->files();
  std::vector<IndexFileMeta> index_files = bucket->index_files();
  for (size_t i = 1; i < bucket->upper_runs(); ++i) {
    const SortedRun& run = bucket->runs()[i];
    const int32_t level = bucket->runs().front().level - static_cast<int32_t>(i);
    if (level == run.level) continue;
    for (uint32_t file = run.begin; file < run.end; ++file) files[file].file.level = level;
    if (const Segment* segment = bucket->coverage().FindSegment(run.level)) {
      SourceMeta sources = segment->sources.meta;
      sources.level = level;
      std::ranges::find(index_files, *segment->file)->global.value().source_meta = sources.Encode();
    }
  }
  return files == bucket->files() ? bucket : bucket->With(std::move(files), std::move(index_files));
}

}  // namespace lakevec
