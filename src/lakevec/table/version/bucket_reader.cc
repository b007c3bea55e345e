#include "lakevec/table/version/bucket_reader.h"

#include <algorithm>

#include "lakevec/format/deletion_vector.h"
#include "lakevec/table/version/merge_on_read.h"
#include "lakevec/table/version/row_selection.h"

namespace lakevec {
namespace {

bool IsClean(const ManifestEntry& entry) { return entry.file.retractions == 0; }

bool IsOneCleanRun(const BucketLayout& layout) {
  return layout.runs().size() == 1 && std::ranges::all_of(layout.files(), IsClean);
}

void HideAllBut(std::vector<PositionRange> ranges, Part& part) {
  Bitmap hidden = part.hidden ? *part.hidden : Bitmap(part.file->rows());
  std::ranges::sort(ranges, {}, &PositionRange::first);
  int64_t next = 0;
  for (const PositionRange range : ranges) {
    hidden.SetRange(next, range.first);
    next = std::max(next, range.last + 1);
  }
  hidden.SetRange(next, hidden.size());
  if (hidden.count() > 0) part.hidden = std::make_shared<Bitmap>(std::move(hidden));
}

}  // namespace

BucketReader::BucketReader(const BucketLayout& layout, std::optional<RowMask> mask,
                           const BucketReader* earlier)
    : layout_(layout), mask_(std::move(mask)) {
  if (earlier == nullptr || IsOneCleanRun(layout)) return;
  const std::lock_guard lock(earlier->mutex_);
  inherited_ = earlier->merged_.lock();
}

void BucketReader::ApplyDeletionVectors(Context& context, LsmTree& tree) const {
  std::map<std::string_view, std::vector<uint32_t>> parts_by_file;
  for (uint32_t i = 0; i < tree.parts.size(); ++i) {
    parts_by_file[layout_.files()[layout_.OriginOf(i).file].file.name].push_back(i);
  }
  const Store& store = layout_.store();
  for (const IndexFileMeta& file : layout_.index_files()) {
    if (file.type != kDeletionVectorsType || !file.deletion_ranges) continue;
    // A split does not say how large its deletion files are.
    const auto size = mask_ ? std::nullopt : std::optional(file.size);
    const std::string path = store.IndexPath(*layout_.definition(), layout_.id(), file);
    std::shared_ptr<const ByteSource> source;
    Blob whole;
    const auto open = [&]() -> const ByteSource& {
      if (source) return *source;
      source = store.Opener(path, size)();
      whole = ReadAhead(source, {0, source->size()});
      return *source;
    };
    for (const DeletionRange& range : *file.deletion_ranges) {
      const auto found = parts_by_file.find(range.data_file);
      if (found == parts_by_file.end()) continue;
      const uint32_t any = found->second.front();
      if (mask_) tree.parts[any].file->CheckRows(context);  // A split's row count sizes the bitmap.
      const int64_t rows = layout_.files()[layout_.OriginOf(any).file].file.rows;
      const auto slot = tree.parts[any].file->DeletionSlot(path, range.offset);
      const auto deleted = slot->Get(context.memory(), [&] {
        return std::make_shared<const Bitmap>(ReadDeletionVector(open(), range, rows));
      });
      for (const uint32_t i : found->second) {
        Part& part = tree.parts[i];
        part.hidden = SliceHidden(deleted, layout_.OriginOf(i).first, part.file->rows());
      }
    }
  }
}

// Where readers do not merge, writers should leave no retraction above level 0. But the metadata of
// old writers' files does not count retractions, so those files have to be read to be sure.
void BucketReader::HideRetractions(Context& context, LsmTree& tree) const {
  for (size_t i = 0; i < tree.parts.size(); ++i) {
    const DataFileMeta& file = layout_.files()[i].file;
    if (file.level == 0 || file.retractions == 0) continue;
    Part& part = tree.parts[i];
    const auto stamps = part.file->ReadStamps(context);
    auto hidden = part.hidden ? std::make_shared<Bitmap>(*part.hidden)
                              : std::make_shared<Bitmap>(part.file->rows());
    for (size_t row = 0; row < stamps->kinds.size(); ++row) {
      if (IsRetraction(stamps->kinds[row])) hidden->Set(row);
    }
    if (hidden->count() > 0) part.hidden = std::move(hidden);
  }
}

// A split is outside input, so each row count is checked before a bitmap is sized by it.
void BucketReader::ApplyMask(Context& context, LsmTree& tree) const {
  const RowMask& mask = mask_.value();
  for (size_t i = 0; i < tree.parts.size() && !mask.kept.empty(); ++i) {
    const auto ranges = mask.kept.find(layout_.files()[i].file.name);
    if (ranges == mask.kept.end()) continue;
    tree.parts[i].file->CheckRows(context);
    HideAllBut(ranges->second, tree.parts[i]);
  }
  for (const PrunedFile& pruned : mask.pruned_files) {
    if (pruned.payload) pruned.payload->HasFormerMetric(context);  // Loading it checks its size.
    tree.parts.push_back(AllHidden(pruned.part.file));
  }
}

void BucketReader::Merge(Context& context, const std::shared_ptr<LsmTree>& tree) const {
  const auto hides_rows = [](const Part& part) { return part.hidden != nullptr; };
  if (tree->runs.empty() || std::ranges::any_of(tree->parts, hides_rows)) {
    return MergeOnRead(context, layout_.definition(), *tree, nullptr);
  }
  std::unique_lock lock(mutex_);
  std::shared_ptr<const LsmTree> earlier = inherited_;
  lock.unlock();
  // The oldest run is usually the largest. If it has no retractions, it is a merged tree by itself.
  const SortedRun& oldest = tree->runs.front();
  if (!earlier && std::ranges::all_of(std::span(layout_.files()).first(oldest.end), IsClean)) {
    earlier = std::make_shared<LsmTree>(
        LsmTree{{tree->parts.begin(), tree->parts.begin() + oldest.end}, {oldest}});
  }
  MergeOnRead(context, layout_.definition(), *tree, earlier.get());
  lock.lock();
  inherited_ = nullptr;
  merged_ = tree;
}

std::shared_ptr<const LsmTree> BucketReader::Stored(Context& context) const {
  return stored_.Get(context.memory(), [&] {
    auto tree = std::make_shared<LsmTree>(LsmTree{layout_.parts(), layout_.runs()});
    ApplyDeletionVectors(context, *tree);
    if (layout_.definition()->unique_above_level0) HideRetractions(context, *tree);
    if (mask_) ApplyMask(context, *tree);
    return tree;
  });
}

std::shared_ptr<const LsmTree> BucketReader::Visible(Context& context) const {
  if (layout_.definition()->is_append()) return Stored(context);
  const bool postponed = layout_.id().bucket < 0;
  const bool unique = layout_.definition()->unique_above_level0;
  const bool needs_nothing_hidden = unique ? !layout_.has_level0() : IsOneCleanRun(layout_);
  if (!postponed && needs_nothing_hidden) return Stored(context);
  return visible_.Get(context.memory(), [&] {
    if (postponed) return std::make_shared<LsmTree>();
    auto tree = std::make_shared<LsmTree>(*Stored(context));
    if (unique) {
      tree->parts.resize(layout_.visible_files().size());
      tree->runs.resize(layout_.upper_runs());
    } else {
      Merge(context, tree);
    }
    return tree;
  });
}

std::shared_ptr<const Selection> BucketReader::Select(Context& context,
                                                      const Filter* filter) const {
  if (filter == nullptr) return selections_.Get(context, filter, [&] { return Visible(context); });
  if (!PartitionMayMatch(layout_, *filter)) {
    return std::make_shared<Selection>(std::make_shared<LsmTree>());
  }
  return selections_.Get(context, filter, [&] {
    return std::make_shared<LsmTree>(SelectRows(context, layout_, *Visible(context), *filter));
  });
}

}  // namespace lakevec
