// Tags: named copies of snapshot files, which keep those snapshots' files from expiring.
#pragma once

#include <optional>
#include <string>

#include "lakevec/table/commit/write_turn.h"

namespace lakevec {

// Names a snapshot, by default the latest. Returns its id.
int64_t CreateTag(Context& context, Table& table, const std::string& name,
                  std::optional<int64_t> snapshot);

// Removes a tag, and the files that only it kept.
void DeleteTag(Context& context, Table& table, const std::string& name);

// CreateTag and DeleteTag for a caller that already has a turn. They return false if the name is
// taken, or if there is no such tag. A new tag lives for tag.default-time-retained, as in Java.
bool TryCreateTag(const WriteTurn& turn, const Version& latest, const std::string& name,
                  int64_t snapshot);
bool TryDeleteTag(const WriteTurn& turn, const Version& latest, const std::string& name);

// Deletes the tags whose lifetime is over, and counts them.
int64_t ExpireTags(const WriteTurn& turn, const Version& latest);

}  // namespace lakevec
