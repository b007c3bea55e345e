// The duties of a table's compactor, which a write-only job skips: automatic tags, and the expiry
// of tags, partitions, consumers and snapshots. They follow each write, and each round of
// maintenance.
#pragma once

#include "lakevec/table/commit/write_turn.h"

namespace lakevec {

struct UpkeepResult {
  int64_t created_tags = 0;
  int64_t expired_tags = 0;
  int64_t expired_partitions = 0;
  int64_t expired_consumers = 0;
  int64_t expired_snapshots = 0;
};

// Throws if the options ask for a variant of a duty that lakevec lacks, or that Java would refuse.
void CheckUpkeepOptions(const Definition& definition);

// For KeepUp: when the duties last ran, as far as `version` tells.
int64_t LastUpkeepMillis(const Version& version);

// Does what is due. A duty that fails becomes a warning, and does not stop the others. Duties with
// a check interval run only if a multiple of it has passed since `last_millis`, so that short-lived
// writers share the schedule of a long-lived one.
UpkeepResult KeepUp(Context& context, WriteTurn& turn, int64_t last_millis);

}  // namespace lakevec
