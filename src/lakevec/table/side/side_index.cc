#include "lakevec/table/side/side_index.h"

#include "lakevec/io/checksum.h"
#include "lakevec/table/side/global_index.h"

namespace lakevec {

std::string TableIdOf(const Store& store) {
  return store.Read(store.SchemaPath(0), [](std::string_view bytes) {
    return fmt::format("{}-{:08x}", Schema::Decode(bytes).time_millis, Crc32(bytes));
  });
}

std::shared_ptr<const SideIndex::View> SideIndex::Latest(const Version& version) {
  const Clock::time_point now = Clock::now();
  std::unique_lock lock(mutex_);
  std::shared_ptr<const View> view = view_;
  lock.unlock();
  // A table that is made again in the same place has a new definition.
  if (!view || view->definition != version.definition || !folder_.IsCurrent(view->state)) {
    auto fresh = std::make_shared<View>();
    fresh->state = folder_.Read();
    fresh->definition = version.definition;
    if (fresh->state.id > 0) fresh->table_id = TableIdOf(*version.store);
    view = std::move(fresh);
  }
  lock.lock();
  if (now >= checked_) {
    view_ = view;
    checked_ = now;
    std::erase_if(coverages_, [&](const auto& entry) {
      const SideColumn* column = view->Find(entry.first);
      return column == nullptr || column->type.empty();
    });
  }
  return view;
}

std::shared_ptr<const SideIndex::View> SideIndex::Current(Context& context,
                                                          const Version& version) {
  std::unique_lock lock(mutex_);
  const bool is_fresh =
      view_ && view_->definition == version.definition && Clock::now() - checked_ < max_staleness_;
  std::shared_ptr<const View> view = view_;
  lock.unlock();
  if (!is_fresh) view = Latest(version);
  const SideState& state = view->state;
  if ((!state.problem && !view->is_of_another_table()) || view->has_warned.exchange(true))
    return view;
  context.Warn(
      state.problem
          ? fmt::format("{}; add the side index again, replacing it", state.problem->what())
          : fmt::format("the side index in {} was built for another table, and is not used",
                        folder_.path()));
  return view;
}

template <typename Coverage>
std::shared_ptr<const Coverage> SideIndex::Cover(const VersionPtr& version,
                                                 const std::shared_ptr<const View>& view,
                                                 const SideColumn& column) {
  std::unique_lock lock(mutex_);
  // The former coverage lives until the new one is made, which so inherits its warm payloads.
  const CachedCoverage former = coverages_[column.field_id];
  if (former.view == view && former.coverage->version() == version)
    return std::static_pointer_cast<const Coverage>(former.coverage);
  lock.unlock();
  const auto coverage = std::make_shared<const Coverage>(version, folder_, column);
  lock.lock();
  coverages_[column.field_id] = {view, coverage};
  return coverage;
}

template std::shared_ptr<const ColumnCoverage> SideIndex::Cover(const VersionPtr&,
                                                                const std::shared_ptr<const View>&,
                                                                const SideColumn&);
template std::shared_ptr<const TextCoverage> SideIndex::Cover(const VersionPtr&,
                                                              const std::shared_ptr<const View>&,
                                                              const SideColumn&);

std::shared_ptr<const ColumnCoverage> SideIndex::LastCoverage(const VersionPtr& version,
                                                              int32_t field_id) {
  const std::lock_guard lock(mutex_);
  const auto last = coverages_.find(field_id);
  if (is_pinned_ || last == coverages_.end() || !last->second.coverage) return nullptr;
  const auto& coverage = last->second.coverage;
  return coverage->version() == version ? std::dynamic_pointer_cast<const ColumnCoverage>(coverage)
                                        : nullptr;
}

std::shared_ptr<const ColumnCoverage> SideIndex::CoverGlobally(const VersionPtr& version,
                                                               size_t position) {
  if (!version->definition->evolves) return nullptr;
  const int32_t field_id = version->definition->stored[position].id;
  std::unique_lock lock(mutex_);
  std::shared_ptr<const ColumnCoverage> former = global_coverages_[field_id];
  lock.unlock();
  if (former && former->version() == version) return former;
  std::shared_ptr<const ColumnCoverage> coverage;
  if (auto column = ListGlobalIndex(*version, position, former ? &former->column() : nullptr)) {
    coverage = std::make_shared<const ColumnCoverage>(version, folder_, std::move(*column));
  }
  lock.lock();
  return global_coverages_[field_id] = coverage;
}

}  // namespace lakevec
