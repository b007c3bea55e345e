// A table's history: snapshots with consecutive ids, of which the oldest expire. Appending a
// snapshot is the commit, and at most one writer can append each id.
//
// Everything that reads or changes the history goes through this interface, so a catalog that keeps
// it elsewhere, such as a REST server, is one more implementation, chosen in Store's constructor.
// Implementations are thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/format/snapshot.h"
#include "lakevec/io/file_system.h"

namespace lakevec {

class SnapshotLog {
 public:
  virtual ~SnapshotLog() = default;

  // The ids of the retained snapshots, ascending.
  virtual std::vector<int64_t> Ids() const = 0;
  // These three return 0 if there is no snapshot. The hint costs one request, but may be behind.
  virtual int64_t EarliestId() const = 0;
  virtual int64_t LatestId() const = 0;
  virtual int64_t HintedLatestId() const = 0;
  // Tells whether a snapshot exists without reading it. The status differs between two snapshots
  // that have had one id, as when a table is dropped and made again.
  virtual std::optional<FileStatus> Stat(int64_t id) const = 0;
  // The snapshot as its writer stored it. Throws kNotFound if there is none.
  virtual std::string ReadJson(int64_t id) const = 0;
  // What messages call the snapshot.
  virtual std::string NameOf(int64_t id) const = 0;

  Snapshot Read(int64_t id) const;
  // Returns nothing if the snapshot is absent, as happens when it has expired.
  std::optional<Snapshot> Find(int64_t id) const;

  // The same log, but one that makes its changes through `files`: see FileSystem::AnchoredAt.
  virtual std::unique_ptr<SnapshotLog> WritingThrough(std::shared_ptr<FileSystem> files) const = 0;

  // Stores `snapshot` durably, or returns false if another has its id. If it throws anything but
  // NoAtomicCreate, the snapshot may or may not have been stored.
  virtual bool TryAppend(const Snapshot& snapshot) = 0;
  // Tells readers that `id` is the latest. Readers check the hint, so a failure is ignored.
  virtual void HintLatest(int64_t id) = 0;
  // Whether another engine has begun a commit that will replace snapshot `id`: see lineage.h.
  virtual bool MayBeOverwritten(int64_t id) const = 0;
  // Makes durable what other writers have appended.
  virtual void Sync() = 0;
  // Takes back a snapshot that was appended under an id that had already expired.
  virtual void Withdraw(int64_t id) = 0;
  // Durably removes the snapshots from `earliest` up to, but not including, `first_retained`.
  virtual void Expire(int64_t earliest, int64_t first_retained) = 0;
};

}  // namespace lakevec
