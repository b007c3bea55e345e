// The rows that one read considers: a tree whose parts hide all others. What is derived from those
// rows is cached with them. Thread-safe.
#pragma once

#include <map>
#include <mutex>

#include "lakevec/base/recent_slots.h"
#include "lakevec/filter/filter.h"
#include "lakevec/table/files/lsm_tree.h"
#include "lakevec/table/version/index_coverage.h"

namespace lakevec {

class Selection;

// Keeps the selections of the last few filters, under their identities.
class SelectionCache {
 public:
  using Select = std::function<std::shared_ptr<const LsmTree>()>;

  // `filter` may be null. `select` gives the rows that pass it.
  std::shared_ptr<const Selection> Get(Context& context, const Filter* filter,
                                       const Select& select) const;
  // For a caller that can do without the selection, at a cost of `work`. Returns null until such
  // costs add up to `price`, over all calls with this filter.
  std::shared_ptr<const Selection> GetOnceItPays(Context& context, const Filter& filter,
                                                 size_t work, size_t price,
                                                 const Select& select) const;

 private:
  struct Slot {
    Cached<Selection> selection;
    std::atomic<size_t> work = 0;
  };

  Cached<Selection> unfiltered_;
  mutable RecentSlots<Filter::Identity, Slot> filtered_;
};

class Selection {
 public:
  explicit Selection(std::shared_ptr<const LsmTree> tree) : tree_(std::move(tree)) {}

  // The tree has no parts at all if the filter rules out the bucket's partition.
  const std::shared_ptr<const LsmTree>& tree() const { return tree_; }
  // Returns the tree's hidden rows as a bitmap over the ordinals of a segment, for an index to
  // test. The segment's `payload` identifies it.
  std::shared_ptr<const Bitmap> HiddenOrdinals(Context& context, const IndexSources& segment,
                                               const std::shared_ptr<const void>& payload) const;

  // The same parts, hiding also the rows that fail `filter`.
  std::shared_ptr<const Selection> Narrowed(Context& context, const Filter& filter) const;
  // The same, but see SelectionCache::GetOnceItPays. `work` is in rows of a pass over the tree.
  std::shared_ptr<const Selection> NarrowedOnceItPays(Context& context, const Filter& filter,
                                                      size_t work) const;

  size_t MemoryBytes() const { return tree_->MemoryBytes(); }

 private:
  SelectionCache::Select Narrowing(Context& context, const Filter& filter) const;

  std::shared_ptr<const LsmTree> tree_;
  SelectionCache narrowed_;
  mutable std::mutex mutex_;  // Guards the keys of `by_payload_`.
  mutable std::map<std::shared_ptr<const void>, Cached<Bitmap>> by_payload_;
};

}  // namespace lakevec
