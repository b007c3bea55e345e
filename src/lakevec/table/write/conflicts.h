// Decides whether rivals' commits have spoiled a write that was derived from stored rows. They have
// if they wrote one of its keys, even one that it found absent, or a row that passes its filter.
#pragma once

#include <span>

#include "lakevec/table/version/version.h"

namespace lakevec {

// The stored data that a write's rows are derived from. A write that depends on nothing, such as an
// upsert, is called blind.
struct Dependence {
  // Each must outlive the write.
  const std::vector<Columns>* on_keys = nullptr;  // Batches whose keys were looked up.
  const Where* on_matches = nullptr;

  bool is_blind() const { return on_keys == nullptr && on_matches == nullptr; }
};

// Whether the level-0 files `written`, which were right for `base`, must be derived again for
// `now`. `now` must have no unpublished files.
bool ConflictsWith(Context& context, const Version& now, const Version& base,
                   const Dependence& dependence, std::span<const ManifestEntry> written);

}  // namespace lakevec
