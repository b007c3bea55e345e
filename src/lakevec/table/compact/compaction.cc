#include "lakevec/table/compact/compaction.h"

#include <arrow/memory_pool.h>

#include <algorithm>

#include "lakevec/format/deletion_vector.h"
#include "lakevec/table/compact/index_upkeep.h"
#include "lakevec/table/compact/merge_check.h"
#include "lakevec/table/files/merge_rows.h"
#include "lakevec/table/version/run_writer.h"

namespace lakevec {
namespace {

constexpr size_t kLargeMergeBytes = 64 << 20;
// A large write to many buckets flushes many tiny files, each of which would cost every reader
// memory. So files that are smaller than this on average are merged, even if they could move up.
constexpr int64_t kLeastMovedFileBytes = 256 << 10;

// Whether a level-0 row may have a sequence number that is not above those of the upper levels.
bool HasStaleSequences(const Bucket& bucket) {
  int64_t published = -1;
  for (const ManifestEntry& entry : bucket.files()) {
    if (entry.file.level > 0) {
      published = std::max(published, entry.file.max_sequence);
    } else if (entry.file.min_sequence <= published) {
      return true;
    }
  }
  return false;
}

bool HasRetractions(std::span<const ManifestEntry> files) {
  return std::ranges::any_of(
      files, [](const ManifestEntry& entry) { return entry.file.retractions != 0; });
}

// How many of the bucket's rows make a merge of this size (see MergeScope).
size_t RowsInMergeOf(size_t size, const Bucket& bucket) {
  constexpr size_t kSizeOfEachRow = 512;
  size_t bytes = 0;
  size_t rows = 1;
  for (const ManifestEntry& entry : bucket.files()) {
    bytes += entry.file.size;
    rows += entry.file.rows;
  }
  return size / (bytes / rows + kSizeOfEachRow);
}

size_t MostRowsToMerge(const Bucket& bucket, const BucketSummary& summary, MergeScope scope) {
  constexpr size_t kMergedRowsPerNewRow = 4;
  const size_t most =
      std::max(RowsInMergeOf(scope.most_size, bucket), kMergedRowsPerNewRow * summary.level0_rows);
  size_t all_rows = summary.level0_rows;
  for (const LevelSummary& level : summary.levels) all_rows += level.live_rows;
  const bool stays_untrained =
      scope.avoids_training && summary.level0_rows < kMinRowsForModel && all_rows > most;
  return stays_untrained ? std::min(most, kMinRowsForModel - 1) : most;
}

// `tree` is the bucket's, and hides also what level 0 supersedes. `summary` has level 0 only.
CompactionPick Pick(const Bucket& bucket, const LsmTree& tree, BucketSummary summary, Effort effort,
                    MergeScope scope) {
  const Definition& definition = *bucket.definition();
  for (const SortedRun& run : std::span(bucket.runs()).first(bucket.upper_runs())) {
    const auto files = std::span(bucket.files()).subspan(run.begin, run.end - run.begin);
    size_t rows = 0;
    for (const ManifestEntry& entry : files) rows += entry.file.rows;
    summary.levels.push_back(
        {run.level, rows, tree.live_rows(run), HasRetractions(files),
         definition.index && !std::ranges::all_of(files, CanBeIndexed, &ManifestEntry::file)});
  }
  const TableOptions& options = definition.options;
  return PickCompaction(
      summary, {.effort = effort,
                .size_ratio_percent = options.size_ratio_percent,
                .top_level = options.levels ? *options.levels - 1 : options.compaction_trigger,
                .retractions_need_history = !definition.unique_above_level0 &&
                                            !definition.engine.looks_up() &&
                                            definition.engine.kind() != MergeKind::kDeduplicate,
                .most_rows = MostRowsToMerge(bucket, summary, scope),
                .only_piles = scope.only_piles});
}

class Compaction {
 public:
  Compaction(Context& context, const Bucket& bucket, Effort effort, MergeScope sizes,
             NewFiles& new_files)
      : context_(context),
        bucket_(bucket),
        definition_(*bucket.definition()),
        engine_(definition_.engine),
        effort_(effort),
        sizes_(sizes),
        new_files_(new_files),
        original_(bucket.reader().Stored(context)),
        tree_(*original_),
        edited_(tree_.parts.size()),
        upper_(std::span(bucket.runs()).first(bucket.upper_runs())),
        level0_(std::span(bucket.runs()).subspan(bucket.upper_runs())),
        renumbers_(!definition_.unique_above_level0 && HasStaleSequences(bucket)) {}

  // Returns null if nothing changes.
  std::shared_ptr<const Bucket> Run() {
    if (definition_.unique_above_level0 && !HasOneVersionOfEachKey()) {
      HideOldVersions();
    } else {
      for (const SortedRun& run : level0_) level0_rows_ += tree_.live_rows(run);
      must_merge_ = NeedsOldRows() && !level0_.empty() && !HasOneVersionOfEachKey();
    }
    pick_ = Pick(bucket_, tree_,
                 {{}, level0_.size(), level0_rows_, HasRetractions(bucket_.level0_files())},
                 effort_, sizes_);
    if (pick_.kept_levels == bucket_.runs().size()) return nullptr;

    const size_t kept = bucket_.runs()[pick_.kept_levels].begin;
    std::vector<ManifestEntry> files(bucket_.files().begin(),
                                     bucket_.files().begin() + static_cast<ptrdiff_t>(kept));
    std::vector<IndexFileMeta> index_files = bucket_.index_files();
    if (DeletionsChanged(kept)) {
      ReplaceDeletionFile(context_, bucket_, files, std::span(tree_.parts).first(kept), new_files_,
                          index_files);
    }
    std::optional<std::vector<ManifestEntry>> output = MovableFiles();
    if (!output) output = Merge();
    for (ManifestEntry& entry : *output) {
      entry.file.level = pick_.output_level;
      entry.file.source = kCompactedFile;
      files.push_back(std::move(entry));
    }
    return bucket_.With(std::move(files), std::move(index_files));
  }

  const LsmTree& survivors() const { return tree_; }
  int32_t output_level() const { return pick_.output_level; }

 private:
  void Hide(RowRef row) {
    Part& part = tree_.parts[row.source];
    std::shared_ptr<Bitmap>& bitmap = edited_[row.source];
    if (!bitmap) {
      part.hidden = bitmap =
          std::make_shared<Bitmap>(part.hidden ? *part.hidden : Bitmap(part.file->rows()));
    }
    bitmap->Set(row.position);
  }

  // Whether each level-0 row is merged with its key's old row, even if that row's level stays.
  bool NeedsOldRows() const { return engine_.looks_up() && engine_.reads_old_values(); }

  // Whether the bucket has only disjoint level-0 files of inserts, as after a first load. The
  // manifest entries show this, so no key is read.
  bool HasOneVersionOfEachKey() const {
    return upper_.empty() && !engine_.changes_lone_insert() && !HasRetractions(bucket_.files()) &&
           MovableFiles();
  }

  // Hides, in `tree_`, each upper-level row that level 0 supersedes; under first-row it hides the
  // new rows instead. It also sets `level0_rows_` and `must_merge_`.
  void HideOldVersions() {
    KeyLookup lookup(context_, original_->parts, upper_);
    for (KeyMerger merger(context_, original_->parts, level0_); merger.Next();) {
      std::vector<RowVersion>& versions = merger.versions();
      const std::optional<RowRef> old = lookup.Find(merger.key());
      if (old && engine_.kind() == MergeKind::kFirstRow) {
        for (const RowVersion& version : versions) Hide(version.row);
        continue;
      }
      must_merge_ |= versions.size() > 1;
      engine_.Prune(versions);
      if (versions.empty()) continue;
      if (old) Hide(*old);
      const bool computed =
          engine_.reads_old_values() && (old || engine_.FoldsWhenPublished(versions));
      must_merge_ |= computed;
      level0_rows_ += computed || !IsRetraction(versions.back().kind) ? 1 : 0;
    }
  }

  Retractions retractions() const {
    return definition_.unique_above_level0 || pick_.kept_levels == 0 ? Retractions::kDrop
                                                                     : Retractions::kKeep;
  }

  // Whether the deletion-vector file must be rewritten: one of the first `kept` parts has newly
  // hidden rows, or a part that is merged away had some.
  bool DeletionsChanged(size_t kept) const {
    for (size_t i = 0; i < tree_.parts.size(); ++i) {
      if (i < kept ? edited_[i] != nullptr : original_->parts[i].hidden != nullptr) return true;
    }
    return false;
  }

  // Returns the level-0 files in key order if they can move up unchanged, or nothing if they must
  // be merged.
  std::optional<std::vector<ManifestEntry>> MovableFiles() const {
    const auto has_rows = [&](const SortedRun& run) { return tree_.live_rows(run) > 0; };
    if (must_merge_ || renumbers_ ||
        std::ranges::any_of(upper_.subspan(pick_.kept_levels), has_rows)) {
      return std::nullopt;
    }
    std::vector<uint32_t> moving;
    int64_t moved_bytes = 0;
    for (const SortedRun& run : level0_) {
      const DataFileMeta& file = bucket_.files()[run.begin].file;
      if (definition_.unique_above_level0 && file.retractions == file.rows) continue;
      if (tree_.parts[run.begin].hidden ||
          (file.retractions != 0 && retractions() == Retractions::kDrop)) {
        return std::nullopt;
      }
      moving.push_back(run.begin);
      moved_bytes += file.size;
    }
    const int64_t least_bytes =
        std::min(kLeastMovedFileBytes, definition_.options.target_file_bytes / 4);
    if (moving.size() > 1 && moved_bytes < least_bytes * std::ssize(moving)) return std::nullopt;
    const auto file = [&](uint32_t i) -> const DataFile& { return *tree_.parts[i].file; };
    std::ranges::sort(moving, {},
                      [&](uint32_t i) -> const std::string& { return file(i).min_key(); });
    std::vector<ManifestEntry> entries;
    for (size_t i = 0; i < moving.size(); ++i) {
      if (i > 0 && file(moving[i]).min_key() <= file(moving[i - 1]).max_key()) return std::nullopt;
      entries.push_back(bucket_.files()[moving[i]]);
    }
    return entries;
  }

  // The output is the newest level and has each key once, so one number above all others will do.
  void Renumber(Columns& rows) const {
    const size_t column = definition_.sequence_column();
    const std::vector<Datum> sequences(RowCount(rows), bucket_.next_sequence());
    rows[column] = BuildColumn(definition_.stored[column].type, sequences);
  }

  // Writes the merged level. Memory is bounded: it holds the keys of one file of each run, and the
  // row numbers of a few output files.
  std::vector<ManifestEntry> Merge() {
    const auto runs = std::span(bucket_.runs()).subspan(pick_.kept_levels);
    size_t bytes = 0;
    size_t rows = 1;
    for (const ManifestEntry& entry : std::span(bucket_.files()).subspan(runs.front().begin)) {
      bytes += entry.file.size;
      rows += entry.file.rows;
    }
    context_.BeginStage("merging", pick_.output_rows);
    RunWriter writer(context_, bucket_, new_files_, bytes / rows);
    KeyGroups groups;
    const auto write = [&] {
      const auto bytes_of = KeyByteEstimator(context_, definition_, tree_.parts, groups);
      writer.Write(groups.size(), bytes_of, [&](size_t begin, size_t end) {
        Columns merged =
            MergeStoredRows(context_, definition_, tree_.parts, groups, begin, end, retractions());
        if (renumbers_) Renumber(merged);
        return merged;
      });
      groups = {};
      ReleaseLargeFiles(context_, tree_.parts);
    };

    const bool needs_old = NeedsOldRows();
    const std::vector<SortedRun> newest_first(upper_.rbegin(), upper_.rend());
    KeyLookup lookup(context_, original_->parts, newest_first);
    // The merger skips an old row that HideOldVersions hid, or without deletion vectors, one whose
    // level stays.
    const auto is_skipped = [&](RowRef old) {
      return definition_.unique_above_level0 ? tree_.parts[old.source].Hides(old.position)
                                             : old.source < runs.front().begin;
    };
    for (KeyMerger merger(context_, tree_.parts, runs); merger.Next();) {
      std::vector<RowVersion>& versions = merger.versions();
      if (const auto old = needs_old ? lookup.Find(merger.key()) : std::nullopt;
          old && is_skipped(*old)) {
        versions.insert(versions.begin(), {*old});
      }
      engine_.Prune(versions);
      if (versions.empty()) continue;
      const bool is_new = !level0_.empty() && versions.back().row.source >= level0_.front().begin;
      const bool fold = versions.size() > 1 || (is_new && engine_.FoldsWhenPublished(versions));
      if (!fold && IsRetraction(versions[0].kind) && retractions() == Retractions::kDrop) continue;
      groups.Add(versions, fold);
      if (groups.size() == writer.keys_per_round()) write();
    }
    write();
    // The index is built next, in memory that is not Arrow's.
    if (bytes >= kLargeMergeBytes) arrow::default_memory_pool()->ReleaseUnused();
    return writer.entries();
  }

  Context& context_;
  const Bucket& bucket_;
  const Definition& definition_;
  const MergeEngine& engine_;
  const Effort effort_;
  const MergeScope sizes_;
  NewFiles& new_files_;
  const std::shared_ptr<const LsmTree> original_;
  LsmTree tree_;                                 // Also hides what this compaction supersedes.
  std::vector<std::shared_ptr<Bitmap>> edited_;  // By part: its bitmap in `tree_`, if that is new.
  const std::span<const SortedRun> upper_;
  const std::span<const SortedRun> level0_;
  CompactionPick pick_;
  // Without deletion vectors, readers order a key's versions in different levels by their sequence
  // numbers, so stale ones must be replaced.
  const bool renumbers_;
  size_t level0_rows_ = 0;
  bool must_merge_ = false;
};

}  // namespace

bool IsMergeDue(Context& context, const Bucket& bucket, MergeScope sizes) {
  const CompactionPick pick =
      Pick(bucket, *bucket.reader().Stored(context), {}, Effort::kMerge, sizes);
  return pick.kept_levels < bucket.upper_runs();
}

void ReplaceDeletionFile(Context& context, const Bucket& bucket,
                         std::span<const ManifestEntry> files, std::span<const Part> parts,
                         NewFiles& new_files, std::vector<IndexFileMeta>& index_files) {
  std::erase_if(index_files,
                [](const IndexFileMeta& file) { return file.type == kDeletionVectorsType; });
  DeletionFileWriter writer;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].hidden) writer.Add(files[i].file.name, *parts[i].hidden);
  }
  if (writer.ranges().empty()) return;
  index_files.push_back({.type = std::string(kDeletionVectorsType),
                         .name = new_files.Name("index-"),
                         .size = std::ssize(writer.bytes()),
                         .rows = std::ssize(writer.ranges()),
                         .deletion_ranges = writer.ranges()});
  const std::string path =
      bucket.store().IndexPath(*bucket.definition(), bucket.id(), index_files.back());
  new_files.Write(path, writer.bytes());
  auto range = writer.ranges().begin();
  for (const Part& part : parts) {
    if (!part.hidden) continue;
    const auto slot = part.file->DeletionSlot(path, range++->offset);
    slot->Get(context.memory(), [&] { return part.hidden; });
  }
}

std::shared_ptr<const Bucket> CompactBucket(Context& context,
                                            const std::shared_ptr<const Bucket>& bucket,
                                            Effort effort, NewFiles& new_files, MergeScope sizes) {
  if (effort == Effort::kMerge && !bucket->has_level0() && !IsMergeDue(context, *bucket, sizes))
    return bucket;
  Compaction compaction(context, *bucket, effort, sizes, new_files);
  const std::shared_ptr<const Bucket> merged = compaction.Run();
  // Without deletion vectors, readers merge the new level with older ones, which must not fail.
  if (merged && merged->runs().size() > 1 && !bucket->definition()->unique_above_level0) {
    CheckMerges(context, *merged, merged->runs().size() - 1);
  }
  IndexScope scope = effort == Effort::kReindex ? IndexScope::kAfresh : IndexScope::kAllLevels;
  if (effort <= Effort::kMerge) {
    // The next write must merge level 1, since it finds no free level below that.
    const bool is_short_lived = sizes.only_piles || compaction.output_level() == 1;
    scope = is_short_lived ? IndexScope::kShortLivedLevel : IndexScope::kChangedLevels;
  }
  return UpdateIndex(context, *bucket, compaction.survivors(), merged ? merged : bucket, scope,
                     new_files);
}

}  // namespace lakevec
