// A table's past: listing it, naming a point in it, and going back to one.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "lakevec/table/writer.h"

namespace lakevec {

// One row for each retained snapshot up to `version`, oldest first.
std::shared_ptr<arrow::Table> History(Context& context, const Version& version);

// Names a snapshot, by default the latest, and so keeps it from expiring. Returns its id.
int64_t CreateTag(Context& context, Table& table, const std::string& name,
                  std::optional<int64_t> snapshot);

// Commits a snapshot with the rows that a reader saw at `at`. The columns stay as they are now, and
// the history is kept, so a restore can itself be undone. Counts the rows restored.
WriteResult Restore(Context& context, const Target& target, const PointInTime& at);

}  // namespace lakevec
