// Finds the rows that came back because two engines compacted one table. A long-lived Java writer
// knows only its own deletion vectors, so its compaction shows rows again that lakevec had hidden.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "lakevec/table/version/version.h"

namespace lakevec {

struct RevivedRows {
  int64_t compaction = 0;  // The id of the snapshot that revived the rows.
  int64_t rows = 0;        // The revived rows that are still live.
  std::string example_key;
};

// Compares each of other engines' compactions in `history`, the snapshots up to `version`, with the
// snapshot before it. Those from before lakevec had anything to do with the table are passed over.
std::vector<RevivedRows> FindRevivedRows(Context& context, const Version& version,
                                         std::span<const Snapshot> history);

}  // namespace lakevec
