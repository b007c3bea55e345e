// Makes writes idempotent: a repeated write finds by its commit id that it has already landed. The
// ids are kept as format/commit_ids.h says, in a small LSM tree of their own. Thread-safe.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "lakevec/format/commit_ids.h"
#include "lakevec/table/files/new_files.h"
#include "lakevec/table/version/version.h"

namespace lakevec {

inline constexpr size_t kMaxCommitIdBytes = 256;

// A write that has a commit id, and the count of rows that it reports.
struct NamedWrite {
  std::string commit_id;
  int64_t rows = 0;
};

class CommitLog {
 public:
  // If the write with `commit_id` landed in `version` or earlier, and is still remembered, returns
  // the row count that it reported.
  std::optional<int64_t> Find(Context& context, const Version& version,
                              const std::string& commit_id);

  // The ids for the snapshot after `base`: those that are still remembered, and those of `writes`.
  CommitIds Advance(Context& context, const Version& base, std::span<const NamedWrite> writes,
                    NewFiles& new_files);

 private:
  struct Contents;
  std::shared_ptr<const Contents> Read(Context& context, const Store& store,
                                       const CommitIdFile& file);
  void Spill(Context& context, const Version& base, CommitIds& ids, NewFiles& new_files);

  std::mutex mutex_;                                                // Guards `files_`.
  std::map<std::string, std::shared_ptr<Cached<Contents>>> files_;  // By name.
};

// The newest snapshot that expiry may not remove, since it has commit ids that no later one
// carries. That is so only if other engines have made all the later ones.
int64_t LastSnapshotWithCommitIds(const Version& latest);

}  // namespace lakevec
