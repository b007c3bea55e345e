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

#include <mutex>
#include <optional>

#include "lakevec/format/split.h"
#include "lakevec/table/version/selection.h"

namespace lakevec {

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
