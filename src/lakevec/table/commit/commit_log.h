#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "lakevec/table/version/version.h"

namespace lakevec {

inline constexpr size_t kMaxCommitIdBytes = 256;

// The commit ids in a table's retained snapshots. It reads each snapshot once. Thread-safe.
class CommitLog {
 public:
  // The count of rows that the write with this id reported, if it has landed in `version` or
  // before.
  std::optional<int64_t> Find(const Version& version, const std::string& commit_id);

  // What a commit must carry in order to be found.
  static Properties Mark(const std::optional<std::string>& commit_id, int64_t rows,
                         const char* property = kCommitIdProperty);

 private:
  struct Entry {
    int64_t snapshot_id;
    int64_t rows;
  };

  void CatchUp(const Store& store, const Snapshot& latest);

  std::mutex mutex_;  // Guards all below.
  Snapshot newest_;   // It and all before it have been read.
  std::map<std::string, Entry> entries_;
  size_t next_sweep_ = 1024;
};

}  // namespace lakevec
