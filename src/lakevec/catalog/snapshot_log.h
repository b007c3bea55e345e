// A table's history: snapshots with consecutive ids, of which the oldest expire. Appending a
// snapshot is the commit, and at most one writer can append each id.
//
// Everything that reads or changes the history goes through this interface. Store's constructor
// chooses between the files and a REST server. Implementations are thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/format/snapshot.h"
#include "lakevec/io/file_system.h"

namespace lakevec {

// What one commit adds to a partition. A count is negative if it removes more than it adds.
struct PartitionChange {
  Properties values;  // By column.
  int64_t rows = 0;
  int64_t bytes = 0;
  int64_t files = 0;
  int64_t newest_file_millis = 0;
  int32_t buckets = 0;
};

// What a REST server takes beside a snapshot. The files have no use for it.
struct CommitDetails {
  std::optional<std::string> base_uuid;  // Of the snapshot that the commit is built on.
  std::vector<PartitionChange> partitions;
};

// A server's refusal of a change, which therefore has not been made.
class CommitRefused : public Error {
 public:
  explicit CommitRefused(const Error& cause) : Error(cause) {}
};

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
  // Whether snapshot `id` still has this status, and no successor.
  virtual bool IsLatest(int64_t id, const FileStatus& status) const = 0;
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
  // NoAtomicCreate or CommitRefused, the snapshot may or may not have been stored.
  virtual bool TryAppend(const Snapshot& snapshot, const CommitDetails& details) = 0;
  // Whether TryAppend can succeed with an id that has already expired.
  virtual bool MayReuseIds() const = 0;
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
