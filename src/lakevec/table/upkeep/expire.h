// Removing what is no longer needed: old snapshots, the files that only they use, and orphans.
#pragma once

#include <cstdint>
#include <optional>

#include "lakevec/table/commit/write_turn.h"

namespace lakevec {

struct ExpireRequest {
  // These replace snapshot.num-retained.min and snapshot.time-retained. Given alone, `retain_last`
  // is also the most that are kept.
  std::optional<int64_t> retain_last;
  std::optional<int64_t> older_than_millis;
  // A younger file that no snapshot names may belong to a write in progress.
  int64_t orphan_age_millis = 24 * 3600 * 1000;
  bool dry_run = false;  // Counts what would be removed, and changes nothing.
};

struct ExpireResult {
  int64_t snapshots = 0;
  int64_t files = 0;  // Includes the orphans.
  int64_t orphans = 0;
  int64_t bytes = 0;  // Of those files, and of the snapshots' own.
  // Set if none could expire because the table has no more than this minimum of snapshots.
  std::optional<int64_t> binding_minimum;
};

// Spares whatever a tag, a branch or a streaming consumer still needs.
ExpireResult Expire(Context& context, Table& table, const ExpireRequest& request);

// The expiry that follows each write. It obeys the table's options, including their limit on the
// snapshots removed at once, and leaves orphans alone. Returns the number of snapshots removed.
int64_t ExpireOldSnapshots(Context& context, WriteTurn& turn, const Version& latest);

// Forgets the streaming readers that have not advanced for consumer.expiration-time, and counts
// them.
int64_t ExpireConsumers(const WriteTurn& turn, const Version& latest);

// Removes the files that only `tagged` kept, now that its tag is gone.
void ExpireUntagged(const WriteTurn& turn, const Version& latest, const Snapshot& tagged);

}  // namespace lakevec
