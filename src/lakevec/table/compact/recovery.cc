#include "lakevec/table/compact/recovery.h"

#include <algorithm>
#include <set>

#include "lakevec/base/text.h"
#include "lakevec/table/commit/commit.h"
#include "lakevec/table/compact/compaction.h"
#include "lakevec/table/compact/lookup_changelog.h"
#include "lakevec/table/compact/revive.h"
#include "lakevec/table/version/lineage.h"

namespace lakevec {
namespace {

// The table as it would be if it had not been compacted since some snapshot.
class Replay {
 public:
  Replay(const Version& latest, const Snapshot& start)
      : latest_(latest), store_(*latest.store), state_(InCommitOrder(*Load(start))) {}

  void Apply(const Snapshot& snapshot) {
    if (snapshot.commit_kind == kAppendCommit)
      state_ = state_.Appending(ReadDelta(store_, snapshot));
    if (snapshot.commit_kind != kOverwriteCommit) return;
    const VersionPtr after = Load(snapshot);
    for (const BucketId& id : BucketsChangedBy(*after)) {
      state_.buckets[id] = after->BucketOrEmpty(id);
    }
  }

  // Applies the overwritten commit that lay between `parent` and `child`. Its snapshot file is
  // gone, so its level-0 files are found in the base manifests that `child` inherited.
  void ApplyReplaced(const Snapshot& parent, const Snapshot& child) {
    const std::vector<ManifestEntry> known = Load(parent)->Level0Files();
    const Manifests inherited =
        store_.ReadManifestList(child.base_manifest_list, child.base_manifest_list_size);
    for (const ManifestEntry* entry : LiveEntries(inherited)) {
      if (entry->file.level == 0 && std::ranges::count(known, *entry) == 0 &&
          std::ranges::count(state_.BucketOrEmpty(entry->bucket)->files(), *entry) == 0) {
        state_ = state_.Appending({entry, 1});
      }
    }
  }

  // Compacts the replayed state of the buckets `ids`, and commits it on top of `latest_`.
  std::optional<Snapshot> TryCommitBuckets(Context& context, WriteTurn& turn,
                                           const std::set<BucketId>& ids,
                                           Properties properties) const {
    NewFiles files(turn.files());
    Commit commit{kCompactCommit, {}, {&files}, std::move(properties)};
    for (const BucketId& id : ids) {
      const auto now = latest_.BucketOrEmpty(id);
      const auto revived = ReviveBucket(context, *state_.BucketOrEmpty(id), *now, files);
      const auto compacted = CompactBucket(context, revived, Effort::kRepair, files);
      std::ranges::copy(WriteReplayChangelog(context, *revived, *now, *compacted, files),
                        std::back_inserter(commit.changelog));
      DiscardReplaced(*revived, *compacted, files);
      commit.buckets[id] = compacted;
    }
    return TryCommit(context, turn, latest_, commit);
  }

 private:
  VersionPtr Load(const Snapshot& snapshot) const {
    return Version::Load(latest_.store, latest_.definition, snapshot, &latest_);
  }

  std::set<BucketId> BucketsChangedBy(const Version& after) const {
    std::set<BucketId> ids;
    for (const ManifestEntry& entry : ReadDelta(store_, *after.snapshot)) ids.insert(entry.bucket);
    // A restore can change a bucket's deletion vectors alone.
    const std::optional<Snapshot> parent = store_.snapshots().Find(after.snapshot_id() - 1);
    if (!parent) return ids;
    const VersionPtr before = Load(*parent);
    for (const auto& [id, bucket] : after.buckets) {
      if (bucket->index_files() != before->BucketOrEmpty(id)->index_files()) ids.insert(id);
    }
    return ids;
  }

  // Removes the files that ReviveBucket linked for `input` and that the compaction then replaced.
  void DiscardReplaced(const Bucket& input, const Bucket& output, NewFiles& files) const {
    const Definition& definition = *latest_.definition;
    for (const ManifestEntry& entry : input.files()) {
      const auto same_file = [&](const ManifestEntry& e) { return e.file.name == entry.file.name; };
      if (std::ranges::any_of(output.files(), same_file)) continue;
      files.Discard(store_.DataPath(definition, input.id(), entry.file));
    }
    for (const IndexFileMeta& file : input.index_files()) {
      if (std::ranges::count(output.index_files(), file) > 0) continue;
      files.Discard(store_.IndexPath(definition, input.id(), file));
    }
  }

  const Version& latest_;
  Store& store_;
  Version state_;
};

// Replays `history`, which runs from the first snapshot of interest to that of `latest`.
Replay ReplayHistory(const Version& latest, std::span<const Snapshot> history,
                     std::span<const Snapshot> lost) {
  const auto is_lost = [&](const Snapshot& snapshot) {
    return std::ranges::count(lost, snapshot) > 0;
  };
  // Files from before deletion vectors or lookups were turned on cannot be read as the table is
  // now.
  const auto can_start = [&](const Snapshot& snapshot) {
    return !is_lost(snapshot) && Definition(latest.store->ReadSchema(snapshot.schema_id))
                                     .MergesLevelsLike(*latest.definition);
  };
  size_t start = 0;
  for (size_t i = 0; i < history.size(); ++i) {
    // An earlier recovery has rows that no APPEND in this history has.
    if (history[i].Text(kRecoveredProperty)) start = i;
  }
  while (start + 1 < history.size() && !can_start(history[start])) ++start;
  Replay replay(latest, history[start]);
  for (size_t i = 0; i < history.size(); ++i) {
    CheckCancellation();
    if (i > start && is_lost(history[i])) replay.ApplyReplaced(history[i - 1], history[i + 1]);
    if (i > start || is_lost(history[i])) replay.Apply(history[i]);
  }
  return replay;
}

int64_t FirstToInspect(const Version& latest, Lookback lookback) {
  constexpr int64_t kWhenAlone = 8;
  constexpr int64_t kWhenShared = 64;
  const Store& store = *latest.store;
  if (lookback == Lookback::kAll) return store.snapshots().EarliestId();
  const int64_t first =
      latest.snapshot_id() - (latest.snapshot->by_lakevec() ? kWhenAlone : kWhenShared);
  // The writer of a lost commit goes on to put its id into the hint, however old that id is.
  const int64_t hint = store.snapshots().HintedLatestId();
  return hint > 0 && hint < first ? std::max(hint, store.snapshots().EarliestId()) : first;
}

// The lost commits that nothing has put back yet.
std::vector<Snapshot> FindPendingRecoveries(const Version& latest, Lookback lookback) {
  if (!latest.snapshot) return {};
  Store& store = *latest.store;
  std::vector<Snapshot> history =
      ReadSnapshots(store, FirstToInspect(latest, lookback), latest.snapshot_id() - 1);
  history.push_back(*latest.snapshot);
  return FindLostCommits(store, history);
}

std::optional<Snapshot> TryReplay(Context& context, WriteTurn& turn, const Version& base,
                                  int64_t first,
                                  const std::function<bool(const Snapshot&)>& harms) {
  base.definition->CheckWritable();
  Store& store = *base.store;
  std::vector<Snapshot> history = ReadSnapshots(store, first, base.snapshot_id() - 1);
  history.push_back(*base.snapshot);
  if (history.front().id != first) {
    Fail(Errc::kConflict, "snapshot {} expired while the table was being mended", first);
  }
  const std::vector<Snapshot> lost = FindLostCommits(store, history);
  std::set<BucketId> buckets;
  std::vector<std::string> recovered;
  for (const Snapshot& snapshot : history) {
    const bool is_lost = std::ranges::count(lost, snapshot) > 0;
    if (is_lost) recovered.push_back(std::to_string(snapshot.id));
    if (!is_lost && !harms(snapshot)) continue;
    for (const ManifestEntry& entry : ReadDelta(store, snapshot)) buckets.insert(entry.bucket);
  }
  Properties properties;
  if (!recovered.empty()) properties[kRecoveredProperty] = Join(recovered, ",");
  return ReplayHistory(base, history, lost).TryCommitBuckets(context, turn, buckets, properties);
}

}  // namespace

int64_t RecoverLostCommits(Context& context, WriteTurn& turn, Lookback lookback) {
  std::vector<Snapshot> lost;
  turn.Retry(context, [&](const VersionPtr& base) {
    lost = FindPendingRecoveries(*base, lookback);
    const auto nothing_else = [](const Snapshot&) { return false; };
    return lost.empty() || TryReplay(context, turn, *base, lost.front().id, nothing_else)
               ? Attempt::kDone
               : Attempt::kLost;
  });
  return std::ssize(lost);
}

bool UndoRivalCompactions(Context& context, WriteTurn& turn, const Snapshot& compaction) {
  Store& store = *turn.table().store();
  if (compaction.id == 1 || !store.snapshots().Find(compaction.id - 1)) return false;
  CommitAndSeal(context, turn, [&](Context& current, const VersionPtr& base) {
    return TryReplay(current, turn, *base, compaction.id - 1, [&](const Snapshot& snapshot) {
      return IsForeignCompaction(store, snapshot);
    });
  });
  return true;
}

}  // namespace lakevec
