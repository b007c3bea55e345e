// tag.automatic-creation. Time is cut into periods, and the first snapshot after a period's end
// gets a tag that is named for that period's start, such as "2026-01-31". The newest such tag is
// the only record of how far this has got, so lakevec and Java can take over from each other.
#pragma once

#include "lakevec/table/commit/write_turn.h"

namespace lakevec {

void CheckAutomaticTagOptions(const TableOptions& options);

// Whether a period has ended with no snapshot to tag. Java then commits an empty one.
bool AutomaticTagAwaitsSnapshot(const Version& latest);

// Makes the tags that are due, and counts them.
int64_t CreateAutomaticTags(const WriteTurn& turn, const Version& latest);

// Deletes the oldest beyond tag.num-retained-max, and counts them.
int64_t TrimAutomaticTags(const WriteTurn& turn, const Version& latest);

}  // namespace lakevec
