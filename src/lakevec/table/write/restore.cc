#include "lakevec/table/write/restore.h"

#include <algorithm>

#include "lakevec/table/commit/commit.h"
#include "lakevec/table/commit/ownership.h"
#include "lakevec/table/compact/index_upkeep.h"
#include "lakevec/table/compact/recovery.h"
#include "lakevec/table/compact/revive.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/side/side_changes.h"
#include "lakevec/table/upkeep/damage.h"

namespace lakevec {
namespace {

bool SameIndex(const Definition& a, const Definition& b) {
  const auto essence = [](const IndexDefinition& index) {
    return std::tie(index.field_id, index.type, index.metric);
  };
  return a.index && b.index ? essence(*a.index) == essence(*b.index) : !a.index && !b.index;
}

// Returns the files of `bucket` that a reader saw, and its payloads only if `with_payloads`.
std::shared_ptr<const Bucket> VisiblePart(const Bucket& bucket, bool with_payloads) {
  std::vector<IndexFileMeta> index_files = bucket.index_files();
  std::erase_if(index_files, [&](const IndexFileMeta& file) {
    return !with_payloads && IsVectorPayload(*bucket.definition(), file);
  });
  const std::span<const ManifestEntry> files = bucket.visible_files();
  return bucket.With({files.begin(), files.end()}, std::move(index_files));
}

class Restorer {
 public:
  Restorer(WriteTurn& turn, const WriteTarget& target, VersionPtr past)
      : turn_(turn), target_(target), past_(std::move(past)) {}

  int64_t rows() const { return rows_; }

  // See Commit for `afresh_as`.
  std::optional<Snapshot> TryRestore(Context& context, const Version& base,
                                     std::optional<int64_t> afresh_as = std::nullopt) {
    base.definition->CheckWritable();
    if (!base.definition->MergesLevelsLike(*past_->definition)) {
      Fail(Errc::kUnsupported, "{} has changed since snapshot {}",
           base.definition->unique_above_level0 != past_->definition->unique_above_level0
               ? "deletion-vectors.enabled"
               : "changelog-producer",
           past_->snapshot_id());
    }
    const auto old = Version::Load(base.store, base.definition, past_->snapshot, &base);
    auto ids = old->buckets;
    ids.insert(base.buckets.begin(), base.buckets.end());

    const bool same_index = SameIndex(*past_->definition, *base.definition);
    NewFiles new_files(turn_.files());
    Commit commit{.kind = kOverwriteCommit, .new_files = {&new_files}, .afresh_as = afresh_as};
    for (const auto& [id, unused] : ids) {
      context.Check();
      const auto then = old->BucketOrEmpty(id);
      const auto now = base.BucketOrEmpty(id);
      if (then->SameContents(*now) && !now->has_level0()) continue;
      auto& revived = commit.buckets[id] =
          ReviveBucket(context, *VisiblePart(*then, same_index), *now, new_files);
      if (same_index) continue;
      revived = UpdateIndex(context, *revived, *revived->reader().Stored(context), revived,
                            IndexScope::kAllLevels, new_files);
    }
    rows_ = static_cast<int64_t>(CountRows(context, *old));
    if (target_.commit_id) commit.writes = {{*target_.commit_id, rows_}};
    turn_.set_operations({{turn_.name(), target_.commit_id, rows_}});
    return TryCommit(context, turn_, base, commit);
  }

  // Whether a restore with the same commit id has landed.
  bool HasLanded(Context& context, const Version& base) {
    const std::optional<int64_t> rows = target_.Landed(context, base);
    rows_ = rows.value_or(rows_);
    return rows.has_value();
  }

 private:
  WriteTurn& turn_;
  const WriteTarget& target_;
  VersionPtr past_;
  int64_t rows_ = 0;
};

WriteResult RestoreInTurn(Context& context, WriteTurn& turn, const WriteTarget& target,
                          const PointInTime& at) {
  const VersionPtr latest = turn.Latest();
  if (const std::optional<int64_t> rows = target.Landed(context, *latest)) {
    return {latest->snapshot_id(), *rows};
  }
  Restorer restorer(turn, target, target.table.VersionAt(at));
  // Lost commits are recovered first, since recovering one later would undo part of the restore.
  turn.set_operations({{"compact"}});
  RecoverLostCommits(context, turn, Lookback::kAll);
  const int64_t id = CommitAndSeal(context, turn, [&](Context& current, const VersionPtr& base) {
    return restorer.HasLanded(current, *base) ? base->snapshot
                                              : restorer.TryRestore(current, *base);
  });
  return {id, restorer.rows()};
}

// Restores a table whose latest snapshot has this `damage`.
WriteResult RestoreAfresh(Context& context, WriteTurn& turn, const WriteTarget& target,
                          const PointInTime& at, const Error& damage) {
  Table& table = target.table;
  const VersionPtr empty = table.EmptyVersion();
  RefuseToBypassCatalog(*empty);
  if (!empty->definition->owned()) Fail(Errc::kUnsupported, "{}", DescribeNotOwned(*empty));
  const VersionPtr past = table.VersionAt(at);
  CheckFilesAreWhole(*past);

  Restorer restorer(turn, target, past);
  const int64_t id = FirstUnusedSnapshotId(*table.store());
  if (!restorer.TryRestore(context, *empty, id))
    Fail(Errc::kConflict, "another writer committed during the restore; try again");
  FinishCommitted(context, "the rows are restored, but the damaged snapshots remain",
                  [&](Context&) {
                    context.Warn(
                        fmt::format("the latest snapshot was damaged ({}), so the history now "
                                    "starts with this restore. The "
                                    "tags stay, and the earlier snapshots were moved to {}",
                                    damage.what(), SetSnapshotsAside(turn, id)));
                  });
  try {
    RefreshSideIndex(context, [&] { return table.Latest(); }, table.side());
  } catch (const Error& error) {
    context.Warn(fmt::format("the side index was not brought up to date: {}", error.what()));
  }
  return {id, restorer.rows()};
}

// The history and the commit ids are given up only if no commit can follow the latest snapshot, or
// if the caller `mends` a torn copy.
WriteResult RestoreOrMend(Context& context, const WriteTarget& target, const PointInTime& at,
                          bool mends) {
  Table& table = target.table;
  const auto restore = [&](WriteTurn& turn) {
    // A REST server takes a commit only on top of its latest snapshot.
    const std::optional<Error> damage =
        table.store()->server() ? std::nullopt : FindDamageOfLatest(context, table, mends);
    return damage ? RestoreAfresh(context, turn, target, at, *damage)
                  : RestoreInTurn(context, turn, target, at);
  };
  return WriteTurn::Run(context, table, restore, WriteTurn::Role::kRepairer);
}

}  // namespace

WriteResult Restore(Context& context, const WriteTarget& target, const PointInTime& at) {
  Table& table = target.table;
  if (table.pinned() && table.FindSnapshot(at).id == table.Current()->snapshot_id())
    return RestoreOrMend(context, {*table.Unpinned(), target.commit_id}, at, /*mends=*/true);
  return RestoreOrMend(context, target, at, /*mends=*/false);
}

}  // namespace lakevec
