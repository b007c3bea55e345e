// Makes writes idempotent. A caller's commit id is stored as a property of the snapshot, so a
// repeated write can find that it has already landed. Thread-safe.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "lakevec/table/version/version.h"

namespace lakevec {

inline constexpr size_t kMaxCommitIdBytes = 256;

// The commit ids in a table's retained snapshots, each of which is read only once.
class CommitLog {
 public:
  // If the write with `commit_id` landed in `version` or earlier, returns the row count it
  // reported.
  std::optional<int64_t> Find(const Version& version, const std::string& commit_id);

  // The snapshot properties by which Find recognizes a commit. Empty without a `commit_id`.
  static Properties Mark(const std::optional<std::string>& commit_id, int64_t rows,
                         const char* property = kCommitIdProperty);

 private:
  struct LandedWrite {
    int64_t snapshot_id;
    int64_t rows;
  };

  void CatchUp(const Store& store, const Snapshot& latest);

  std::mutex mutex_;  // Guards all below.
  Snapshot newest_;   // This snapshot and all earlier ones have been read.
  std::map<std::string, LandedWrite> entries_;
  size_t next_sweep_ = 1024;  // Expired ids are dropped when `entries_` reaches this size.
};

}  // namespace lakevec
