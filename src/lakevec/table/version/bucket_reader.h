// Decides which rows of a bucket's files a read sees, and caches the answer. Nothing is copied: a
// row is left out by setting its bit in its part's `hidden` bitmap. Each view hides more than the
// last:
//
//   Stored    has every file as it is stored, and hides only the rows in deletion vectors
//   Visible   also hides superseded versions and unpublished files, leaving one row for each key
//   Select    also hides the rows that fail a filter
//
// Thread-safe.
#pragma once

#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "lakevec/filter/filter.h"
#include "lakevec/format/split.h"
#include "lakevec/table/files/lsm_tree.h"
#include "lakevec/table/version/index_coverage.h"

namespace lakevec {

// The rows that one read considers.
class Selection {
 public:
  explicit Selection(std::shared_ptr<const LsmTree> tree) : tree_(std::move(tree)) {}

  // The tree has no parts at all if the filter rules out the bucket's partition.
  const std::shared_ptr<const LsmTree>& tree() const { return tree_; }
  // Returns the tree's hidden rows as a bitmap over the ordinals of `segment`, for an index to
  // test.
  std::shared_ptr<const Bitmap> HiddenOrdinals(Context& context, const Segment& segment) const;
  size_t MemoryBytes() const { return tree_->MemoryBytes(); }

 private:
  std::shared_ptr<const LsmTree> tree_;
  mutable std::mutex mutex_;  // Guards the keys of `by_payload_`.
  mutable std::map<std::shared_ptr<const Payload>, Cached<Bitmap>> by_payload_;
};

// Keeps the selections of the last few filters.
class SelectionCache {
 public:
  // `filter` may be null. `select` gives the rows that pass it.
  template <typename Select>
  std::shared_ptr<const Selection> Get(Context& context, const Filter* filter,
                                       Select select) const {
    const auto load = [&] { return std::make_shared<Selection>(select()); };
    return filter == nullptr ? unfiltered_.Get(context.memory(), load)
                             : SlotFor(*filter)->Get(context.memory(), load);
  }

 private:
  std::shared_ptr<const Cached<Selection>> SlotFor(const Filter& filter) const;

  Cached<Selection> unfiltered_;
  mutable std::mutex mutex_;  // Guards `filtered_`, in which the most recent filter is first.
  mutable std::list<std::pair<std::string, std::shared_ptr<const Cached<Selection>>>> filtered_;
};

// The rows and files that the planner of a split excluded with its own filter.
struct RowMask {
  RowRanges kept;  // For the files that it names, only these rows can be read.
  std::vector<PrunedFile> pruned_files;
};

class BucketReader {
 public:
  // `layout` must outlive the reader. `mask` is set if, and only if, the layout is from a split.
  // `earlier`, which may be null, reads the same bucket under the same definition at another
  // snapshot. What it has merged on read need not be merged again.
  BucketReader(const BucketLayout& layout, std::optional<RowMask> mask,
               const BucketReader* earlier);

  const BucketLayout& layout() const { return layout_; }

  // In all three views, part i is that of the layout, as long as the view has it.
  std::shared_ptr<const LsmTree> Stored(Context& context) const;
  std::shared_ptr<const LsmTree> Visible(Context& context) const;
  // `filter` may be null. The selections of the last few filters stay in the cache.
  std::shared_ptr<const Selection> Select(Context& context, const Filter* filter) const;

  bool has_read_deletions() const { return stored_.is_loaded(); }

 private:
  void ApplyDeletionVectors(Context& context, LsmTree& tree) const;
  void HideRetractions(Context& context, LsmTree& tree) const;
  void ApplyMask(Context& context, LsmTree& tree) const;
  void Merge(Context& context, const std::shared_ptr<LsmTree>& tree) const;

  const BucketLayout& layout_;
  const std::optional<RowMask> mask_;

  Cached<LsmTree> stored_;
  Cached<LsmTree> visible_;
  SelectionCache selections_;

  mutable std::mutex mutex_;  // Guards all below.
  // `inherited_` is the earlier reader's merged tree, which is released once this reader has
  // merged. `merged_` is this reader's own, which a later reader inherits if the cache still has
  // it.
  mutable std::shared_ptr<const LsmTree> inherited_;
  mutable std::weak_ptr<const LsmTree> merged_;
};

}  // namespace lakevec
