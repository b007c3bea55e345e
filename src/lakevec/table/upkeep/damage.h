// A folder that was copied beside a writer, as by cp or tar, can have a latest snapshot that lacks
// some of its files. Nothing can be committed on top of that. But the files of a tag do not come
// and go, so a restore can start the history afresh from one.
#pragma once

#include <optional>

#include "lakevec/table/commit/write_turn.h"

namespace lakevec {

// Throws kCorrupt or kNotFound unless every file that reading `version` needs is whole.
void CheckFilesAreWhole(const Version& version);

// What is wrong with the table's latest snapshot, if anything. Unless `checks_every_file`, only
// what prevents a commit counts: metadata that cannot be read, or a tag that is ahead of it.
std::optional<Error> FindDamageOfLatest(Context& context, Table& table, bool checks_every_file);

// An id above those of all snapshots that the table has, or is known to have had.
int64_t FirstUnusedSnapshotId(const Store& store);

// Takes the snapshots before `first_retained` out of the history, and returns the folder in which
// their files are kept. The other files that only they name become orphans.
std::string SetSnapshotsAside(const WriteTurn& turn, int64_t first_retained);

}  // namespace lakevec
