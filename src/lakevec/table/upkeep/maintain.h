// What an owned table needs when only other engines write it: their commits published and indexed,
// and the duties of upkeep.h. And what any table needs: its side index kept up to date.
#pragma once

#include <functional>
#include <string>

#include "lakevec/table/compact/recovery.h"
#include "lakevec/table/upkeep/upkeep.h"

namespace lakevec {

struct Maintenance {
  int64_t snapshot_id = 0;  // The table's latest snapshot after the round.
  int64_t recovered_commits = 0;
  int64_t published_files = 0;
  int64_t built_payloads = 0;
  UpkeepResult upkeep;

  // Describes the round in one line, which is empty if nothing was done.
  std::string Summary() const;
};

// One round. On a table that lakevec does not own it only refreshes the side index. If there is
// none, a warning says why nothing was done.
Maintenance Maintain(Context& context, Table& table, Lookback lookback = Lookback::kAll);

// Runs a round soon after each commit, and every few seconds for what falls due by the clock. A
// failure becomes a round with only a warning, and is tried again. Returns once `context` is
// cancelled.
void MaintainContinuously(Context& context, Table& table,
                          const std::function<void(const Maintenance&)>& report);

}  // namespace lakevec
