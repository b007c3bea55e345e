// A handle's view of its table's side index (side_folder.h). It caches the latest manifest, and
// for each column the coverage of the version that was last searched, be it by the side index or
// by Paimon's global index. Thread-safe.
#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>

#include "lakevec/table/side/column_coverage.h"
#include "lakevec/table/side/text_coverage.h"

namespace lakevec {

class SideIndex {
 public:
  // The folder as one table sees it.
  struct View {
    SideState state;
    std::shared_ptr<const Definition> definition;
    std::string table_id;  // Empty if the folder has no manifest to compare it with.
    mutable std::atomic<bool> has_warned = false;

    bool is_of_another_table() const {
      return !state.manifest.table_id.empty() && state.manifest.table_id != table_id;
    }
    // Those of the manifest, unless it is another table's.
    std::span<const SideColumn> columns() const {
      return std::span(state.manifest.columns)
          .first(is_of_another_table() ? 0 : state.manifest.columns.size());
    }
    const SideColumn* Find(int32_t field_id) const {
      return is_of_another_table() ? nullptr : state.manifest.Find(field_id);
    }
    // As Find, but a table-wide index does not count.
    const SideColumn* FindAskedFor(int32_t field_id) const {
      const SideColumn* column = Find(field_id);
      return column != nullptr && column->is_table_wide ? nullptr : column;
    }
  };

  explicit SideIndex(SideFolder folder) : folder_(std::move(folder)) {}

  const SideFolder& folder() const { return folder_; }

  // Lets Current return a view this old without asking storage. Call it before sharing the object.
  void AllowStaleness(std::chrono::microseconds staleness) {
    max_staleness_ = std::max(staleness, kSideManifestLease);
  }

  // Says that the version stays behind while the index moves on. Call it before sharing the object.
  void NotePinned() { is_pinned_ = true; }

  bool was_read() {
    const std::lock_guard lock(mutex_);
    return view_ != nullptr;
  }
  // What a change must start from.
  std::shared_ptr<const View> Latest(const Version& version);
  // What a read should use. It warns, once, of a manifest that is damaged or another table's.
  std::shared_ptr<const View> Current(Context& context, const Version& version);

  // `column` must be one of `view`'s that the version has. For a text index, ask for TextCoverage.
  template <typename Coverage = ColumnCoverage>
  std::shared_ptr<const Coverage> Cover(const VersionPtr& version,
                                        const std::shared_ptr<const View>& view,
                                        const SideColumn& column);
  // What Cover last gave for the column, if that was for `version` and the handle is not pinned.
  // Otherwise null.
  std::shared_ptr<const ColumnCoverage> LastCoverage(const VersionPtr& version, int32_t field_id);
  // As Cover, for the global index of the column at `position`. Null if there is none to use.
  std::shared_ptr<const ColumnCoverage> CoverGlobally(const VersionPtr& version, size_t position);

 private:
  using Clock = std::chrono::steady_clock;

  struct CachedCoverage {
    std::shared_ptr<const View> view;
    std::shared_ptr<const SourceCoverage> coverage;
  };

  const SideFolder folder_;
  std::chrono::microseconds max_staleness_ = kSideManifestLease;
  bool is_pinned_ = false;

  std::mutex mutex_;  // Guards all below.
  std::shared_ptr<const View> view_;
  Clock::time_point checked_;
  std::map<int32_t, CachedCoverage> coverages_;  // By field id.
  std::map<int32_t, std::shared_ptr<const ColumnCoverage>> global_coverages_;
};

// A text that stays the same for a table and its copies, and differs for any other table.
std::string TableIdOf(const Store& store);

}  // namespace lakevec
