#include "lakevec/table/version/selection.h"

#include "lakevec/table/version/row_selection.h"

namespace lakevec {

std::shared_ptr<const Selection> SelectionCache::Get(Context& context, const Filter* filter,
                                                     const Select& select) const {
  const auto load = [&] { return std::make_shared<Selection>(select()); };
  return filter == nullptr ? unfiltered_.Get(context.memory(), load)
                           : filtered_[filter->identity()]->selection.Get(context.memory(), load);
}

std::shared_ptr<const Selection> SelectionCache::GetOnceItPays(Context& context,
                                                               const Filter& filter, size_t work,
                                                               size_t price,
                                                               const Select& select) const {
  const std::shared_ptr<Slot> slot = filtered_[filter.identity()];
  slot->work += work;
  if (!slot->selection.is_loaded() && slot->work < price) return nullptr;
  slot->work = 0;
  return Get(context, &filter, select);
}

std::shared_ptr<const Bitmap> Selection::HiddenOrdinals(
    Context& context, const IndexSources& segment,
    const std::shared_ptr<const void>& payload) const {
  std::unique_lock lock(mutex_);
  const Cached<Bitmap>& slot = by_payload_[payload];
  lock.unlock();
  return slot.Get(context.memory(), [&] {
    auto hidden = std::make_shared<Bitmap>(segment.meta.rows());
    size_t first_ordinal = 0;
    for (const uint32_t source : segment.parts) {
      const Part& part = tree_->parts[source];
      if (part.hidden) hidden->SetAll(*part.hidden, first_ordinal);
      first_ordinal += part.file->rows();
    }
    return hidden;
  });
}

SelectionCache::Select Selection::Narrowing(Context& context, const Filter& filter) const {
  return [this, &context, &filter] {
    return std::make_shared<LsmTree>(SelectRows(context, *tree_, filter.predicate()));
  };
}

std::shared_ptr<const Selection> Selection::Narrowed(Context& context, const Filter& filter) const {
  return narrowed_.Get(context, &filter, Narrowing(context, filter));
}

std::shared_ptr<const Selection> Selection::NarrowedOnceItPays(Context& context,
                                                               const Filter& filter,
                                                               size_t work) const {
  return narrowed_.GetOnceItPays(context, filter, work, tree_->live_rows(),
                                 Narrowing(context, filter));
}

}  // namespace lakevec
