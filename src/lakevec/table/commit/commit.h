// Commits one snapshot: writes its manifests, syncs its files, and creates the snapshot file if no
// rival has. Every snapshot is made here. Call these on the thread that holds the WriteTurn.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lakevec/table/commit/write_turn.h"
#include "lakevec/table/files/new_files.h"

namespace lakevec {

struct Commit {
  std::string_view kind;  // APPEND, COMPACT or OVERWRITE, as format/snapshot.h spells them.
  // The new contents of the buckets that change.
  std::map<BucketId, std::shared_ptr<const Bucket>> buckets;
  // The files of `buckets` that no snapshot names yet. They are kept if the commit may have landed.
  std::vector<NewFiles*> new_files;
  Properties properties;
  std::vector<NamedWrite> writes;  // Their commit ids are recorded.
  // The changelog files, in the order in which streams must read them. They are among `new_files`.
  std::vector<ManifestEntry> changelog;
  // If set, the snapshot gets this id, and inherits nothing from the table's history. The base must
  // then be an empty version. This is for a table whose latest snapshot is damaged.
  std::optional<int64_t> afresh_as;
};

// Commits the snapshot after `base`, and returns it. Returns nothing, having changed nothing, if a
// rival first committed that snapshot or stored a newer schema, or if `base` has expired. Throws
// kOutcomeUnknown if storage fails and reading back cannot tell whether the commit landed.
std::optional<Snapshot> TryCommit(Context& context, const WriteTurn& turn, const Version& base,
                                  const Commit& commit);

// The snapshots that one change has made. There are several if another engine overwrote the first
// (see lineage.h), and at most one of them is in the table's history.
class CommittedSnapshots {
 public:
  void Add(Snapshot snapshot) { snapshots_.push_back(std::move(snapshot)); }
  bool empty() const { return snapshots_.empty(); }

  // Returns the snapshot that `version` is or descends from, or null if the change must be
  // committed again.
  const Snapshot* FindIn(const Version& version) const;

 private:
  std::vector<Snapshot> snapshots_;
};

// Makes sure that `base`, a snapshot of ours, cannot vanish without a trace. If another engine is
// about to rename a file over it, this commits an empty snapshot on top, which carries its state.
Attempt Seal(Context& context, const WriteTurn& turn, const Version& base);

// Runs `finish`, which completes a change whose snapshot has been made. Cancellation leaves it a
// moment to do so, and any failure becomes kOutcomeUnknown, with `doubt` as its message.
void FinishCommitted(Context& context, std::string_view doubt,
                     const std::function<void(Context&)>& finish);

// Commits a change of one snapshot, and seals it. `attempt` returns what TryCommit does. Returns
// the id of the snapshot.
using CommitAttempt = std::function<std::optional<Snapshot>(Context&, const VersionPtr& base)>;
int64_t CommitAndSeal(Context& context, WriteTurn& turn, const CommitAttempt& attempt);

}  // namespace lakevec
