#include "lakevec/table/commit/commit_log.h"

#include <algorithm>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/text.h"

namespace lakevec {

constexpr int64_t kMaxReadsAtOnce = 64;

Properties CommitLog::Mark(const std::optional<std::string>& commit_id, int64_t rows,
                           const char* property) {
  if (!commit_id) return {};
  return {{property, *commit_id}, {kCommitRowsProperty, std::to_string(rows)}};
}

// Reads snapshots backwards from `latest`, in growing batches, until it meets `newest_`. If
// `newest_` has expired or been replaced, the commit ids remembered so far are dropped.
void CommitLog::CatchUp(const Store& store, const Snapshot& latest) {
  std::map<std::string, LandedWrite> found;
  std::vector<std::optional<Snapshot>> batch = {latest};
  for (size_t next = 0; batch[next] && batch[next] != newest_;) {
    const Snapshot& snapshot = *batch[next];
    for (const char* property : {kCommitIdProperty, kPublishedIdProperty}) {
      if (const std::optional<std::string> id = snapshot.Text(property)) {
        found[*id] = {snapshot.id, snapshot.Number(kCommitRowsProperty).value_or(0)};
      }
    }
    if (++next < batch.size()) continue;
    const int64_t before = snapshot.id - 1;
    batch.assign(std::min<size_t>(4 * std::exchange(next, 0), kMaxReadsAtOnce), std::nullopt);
    ParallelIo(store.remote(), std::min<size_t>(before, batch.size()), [&](size_t i) {
      CheckCancellation();
      batch[i] = store.snapshots().Find(before - static_cast<int64_t>(i));
    });
  }
  if (std::ranges::find(batch, std::optional(newest_)) == batch.end()) entries_.clear();
  entries_.merge(found);
  newest_ = latest;
  if (entries_.size() < next_sweep_) return;
  const int64_t earliest = store.snapshots().EarliestId();
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.snapshot_id < earliest; });
  next_sweep_ = 2 * entries_.size() + 1024;
}

std::optional<int64_t> CommitLog::Find(const Version& version, const std::string& commit_id) {
  Require(!commit_id.empty() && commit_id.size() <= kMaxCommitIdBytes &&
              Printable(commit_id) == commit_id,
          "a commit id must be 1 to {} bytes of text, without a control character",
          kMaxCommitIdBytes);
  if (!version.snapshot) return std::nullopt;
  const std::lock_guard lock(mutex_);
  CatchUp(*version.store, *version.snapshot);
  const auto found = entries_.find(commit_id);
  return found == entries_.end() ? std::nullopt : std::optional(found->second.rows);
}

}  // namespace lakevec
