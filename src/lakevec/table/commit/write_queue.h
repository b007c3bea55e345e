// Where the small writes of one handle wait to share a commit. The first that finds no leader
// becomes it, and commits for all that are waiting by the time that it has the table. Thread-safe.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/base/context.h"
#include "lakevec/table/schema/definition.h"

namespace lakevec {

struct WriteResult {
  int64_t snapshot_id = 0;  // A snapshot that shows the write, or 0 if the table has none.
  int64_t rows = 0;
  // An upsert's keys that had no row, and those that had one. Both are 0 if it had landed before.
  int64_t inserted = 0;
  int64_t replaced = 0;
  int64_t deleted = 0;  // Likewise, the other rows that ReplaceWhere removed.
};

struct QueuedWrite {
  // These do not change once it is queued.
  std::shared_ptr<const Definition> definition;  // That of the batches.
  std::vector<Columns> batches;
  size_t bytes = 0;
  bool deletes = false;  // Whether the rows are keys to delete.
  std::string name;      // For the table's history.
  std::optional<std::string> commit_id;

  // The leader sets these before it ends its group. Without either, the write was not committed,
  // and must go on alone.
  std::optional<WriteResult> result;
  std::optional<Error> error;
};

class WriteQueue {
 public:
  using Write = std::shared_ptr<QueuedWrite>;

  // Returns true if the caller is now the leader, and false once another has ended a group with
  // `write`. Throws if it is cancelled: kOutcomeUnknown if a leader already has the write.
  bool Join(Context& context, const Write& write);

  // For the leader. Returns its own write, and then the waiting ones that can be committed with it.
  std::vector<Write> TakeGroup(const Write& own);
  // Lets the group's writes return, and another write lead.
  void EndGroup();

 private:
  std::mutex mutex_;  // Guards all below.
  std::condition_variable group_ended_;
  bool has_leader_ = false;
  std::deque<Write> waiting_;
  std::vector<Write> taken_;
};

}  // namespace lakevec
