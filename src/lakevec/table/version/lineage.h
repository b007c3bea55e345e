// What other engines' commits have done to a table's history.
//
// lakevec creates a snapshot file only if it is absent. Java and pypaimon test for the file and
// then rename over it, so one of theirs can replace one of ours, and both writers see success. If
// nothing was built on ours, our commit is gone, and is made again. Otherwise the history goes on
// from ours, and theirs is a *lost commit*: a snapshot whose successor was not built on it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lakevec/table/version/version.h"

namespace lakevec {

// Returns the snapshots with ids `first` to `last`, inclusive, that have not expired, oldest first.
std::vector<Snapshot> ReadSnapshots(const Store& store, int64_t first, int64_t last);

// The entries that a snapshot adds and deletes, in their order.
std::vector<ManifestEntry> ReadDelta(Store& store, const Snapshot& snapshot);

// Whether `child`, which has the next id, started from the files of `parent`.
bool IsBuiltOn(Store& store, const Snapshot& child, const Snapshot& parent);

// Whether `version` has the changes of `snapshot`, which was committed but may have been replaced.
bool DescendsFrom(const Version& version, const Snapshot& snapshot);

// Returns the lost commits among `snapshots`, which are in id order. A commit is left out if
// another of `snapshots` records that it recovered that commit's changes.
std::vector<Snapshot> FindLostCommits(Store& store, std::span<const Snapshot> snapshots);

// The version's snapshot if lakevec made it, or else the last retained one before it that lakevec
// did.
std::optional<Snapshot> FindLastOwnSnapshot(const Version& version);

// Whether this is another engine's compaction of data files.
bool IsForeignCompaction(Store& store, const Snapshot& snapshot);

// Returns the earliest compaction by another engine that was made while lakevec owned the table,
// and that follows both lakevec's last commit and the snapshot `after`.
std::optional<Snapshot> FindRivalCompaction(const Version& version, int64_t after = 0);

// `version` with each bucket's level-0 files in the order of their commits. The manifests have that
// order only until Java merges and sorts them, so it is read from the snapshots.
Version InCommitOrder(Version version);

}  // namespace lakevec
