#include "lakevec/table/write/writer.h"

#include <algorithm>

#include "lakevec/table/compact/merge_check.h"
#include "lakevec/table/compact/recovery.h"
#include "lakevec/table/side/side_changes.h"
#include "lakevec/table/upkeep/upkeep.h"
#include "lakevec/table/version/lineage.h"

namespace lakevec {
namespace {

constexpr size_t kRowsQuickToIndex = 1 << 20;

// Whether `entries`, which were derived from `base`, must be derived again: the schema, or a bucket
// that the write depends on, differs in `now`.
bool ConflictsWith(const Version& now, const Version& base, const Dependence& dependence,
                   std::span<const ManifestEntry> entries) {
  if (dependence.is_blind()) return false;
  auto buckets = now.buckets;
  buckets.insert(base.buckets.begin(), base.buckets.end());
  return now.definition != base.definition || std::ranges::any_of(buckets, [&](const auto& bucket) {
           const bool read =
               std::ranges::count(entries, bucket.first, &ManifestEntry::bucket) > 0 ||
               (dependence.on_bucket && dependence.on_bucket(*bucket.second));
           return read &&
                  !now.BucketOrEmpty(bucket.first)->SameContents(*base.BucketOrEmpty(bucket.first));
         });
}

class WriteOperation {
 public:
  WriteOperation(WriteTurn& turn, const WriteTarget& target, const Dependence& dependence,
                 const Filler& fill)
      : turn_(turn),
        target_(target),
        dependence_(dependence),
        fill_(fill),
        publisher_(turn, Effort::kPublish) {}

  WriteResult Run(Context& context) {
    const VersionPtr previous = turn_.Latest();
    previous->definition->CheckWritable();
    RecoverLostCommits(context, turn_, Lookback::kRecent);
    turn_.Retry(context, [&](const VersionPtr& base) { return TryAppend(context, base); });
    if (appends_.empty() && !is_repeat_) return {result_snapshot_id_, rows_};

    FinishCommitted(
        context,
        "the rows are committed, but may not be visible until the next write or compaction",
        [&](Context& finishing) {
          turn_.Retry(finishing,
                      [&](const VersionPtr& base) { return TryPublish(finishing, base); });
          // The rival that published the rows may have died before it synced.
          if (publisher_.totals().snapshot_id != result_snapshot_id_) {
            turn_.snapshots().Sync();
          }
        });
    FinishWrite(context, turn_, *previous, publisher_);
    return {result_snapshot_id_, rows_};
  }

 private:
  // The write's level-0 files, and the version that its rows were derived from.
  struct Staged {
    VersionPtr base;
    std::unique_ptr<NewFiles> files;
    std::vector<ManifestEntry> entries;
  };

  // Returns kDone once the rows are in an APPEND snapshot, or if there is nothing to append.
  Attempt TryAppend(Context& context, const VersionPtr& base) {
    base->definition->CheckWritable();
    if (const std::optional<int64_t> rows = target_.Landed(*base)) {
      is_repeat_ = true;
      rows_ = *rows;
      pending_ = base->Level0Files();
      return Attempt::kDone;
    }
    if (staged_ && ConflictsWith(*base, *staged_->base, dependence_, staged_->entries))
      staged_.reset();
    return staged_ ? TryCommitStaged(context, *base) : Stage(context, base);
  }

  // Writes the level-0 files and prepares their compaction, without committing either.
  Attempt Stage(Context& context, const VersionPtr& base) {
    if (!dependence_.is_blind() && base->UnpublishedFiles() > 0) {
      Compactor(turn_, Effort::kPublish).Run(context);
      return Attempt::kAdvanced;
    }
    // A blind write reads the caller's input, which cannot be read again.
    if (std::exchange(has_read_input_, true) && dependence_.is_blind()) {
      Fail(Errc::kConflict, "snapshot {} expired during the write; try again", result_snapshot_id_);
    }
    result_snapshot_id_ = base->snapshot_id();
    auto files = std::make_unique<NewFiles>(turn_.files());
    WriteBuffer buffer(context, *base, *files);
    rows_ = fill_(*base, buffer);
    staged_ = {base, std::move(files), buffer.Finish()};
    // A write that changes nothing still records its id, or a replay could change later rows.
    if (staged_->entries.empty() && !target_.commit_id) return Attempt::kDone;

    UnlessExpired(*base, [&] {
      publisher_.Prepare(context, InCommitOrder(*base).Appending(staged_->entries));
    });
    context.Check();
    turn_.Establish();
    return Attempt::kAdvanced;
  }

  Attempt TryCommitStaged(Context& context, const Version& base) {
    const Version& first = *staged_->base;
    std::vector<ManifestEntry>& entries = staged_->entries;
    const bool overtaken = base.snapshot != first.snapshot || base.definition != first.definition;
    if (base.definition->buckets != first.definition->buckets) {
      Fail(Errc::kConflict, "the number of buckets changed during the write; try again");
    }
    if (overtaken) Renumber(context, base, *staged_->files, entries);

    const Version next = base.Appending(entries);
    Commit commit{
        kAppendCommit, {}, {staged_->files.get()}, CommitLog::Mark(target_.commit_id, rows_)};
    for (const ManifestEntry& entry : entries) {
      commit.buckets[entry.bucket] = next.buckets.at(entry.bucket);
    }
    // Stage has already tried these merges only if the table has deletion vectors, and only against
    // the version `first`. Otherwise they must be checked before the commit.
    if (overtaken || !base.definition->unique_above_level0) {
      for (const auto& [id, bucket] : commit.buckets)
        CheckMerges(context, *bucket, bucket->upper_runs());
    }
    const std::optional<Snapshot> snapshot = TryCommit(context, turn_, base, commit);
    if (!snapshot) return Attempt::kLost;
    appends_.Add(*snapshot);
    pending_.insert(pending_.end(), entries.begin(), entries.end());
    return Attempt::kDone;
  }

  // Returns kDone once `base` shows the rows. The next compaction publishes them, even a rival's.
  Attempt TryPublish(Context& context, const VersionPtr& base) {
    const Snapshot* append = appends_.FindIn(*base);
    if (append == nullptr && !is_repeat_) {
      // Another engine has overwritten the APPEND.
      const Attempt again = TryAppend(context, base);
      const bool nothing_to_do =
          again == Attempt::kDone && staged_ && staged_->entries.empty() && !target_.commit_id;
      return again == Attempt::kLost || nothing_to_do ? again : Attempt::kAdvanced;
    }
    result_snapshot_id_ = base->snapshot_id();
    const bool is_pending = std::ranges::any_of(pending_, [&](const ManifestEntry& entry) {
      return std::ranges::count(base->BucketOrEmpty(entry.bucket)->level0_files(), entry) > 0;
    });
    if (is_pending) {
      const Properties mark = CommitLog::Mark(target_.commit_id, rows_, kPublishedIdProperty);
      return publisher_.TryCompact(context, *base, mark) ? Attempt::kAdvanced : Attempt::kLost;
    }
    const bool stands_alone = append != nullptr && append->id == base->snapshot_id();
    return stands_alone ? Seal(context, turn_, *base) : Attempt::kDone;
  }

  WriteTurn& turn_;
  const WriteTarget& target_;
  const Dependence& dependence_;
  const Filler& fill_;
  Compactor publisher_;
  std::optional<Staged> staged_;
  CommittedSnapshots appends_;          // The APPEND snapshots that this write has made.
  std::vector<ManifestEntry> pending_;  // These must leave level 0 before the write returns.
  bool has_read_input_ = false;
  bool is_repeat_ = false;  // Whether a write with its commit id had already landed.
  int64_t rows_ = 0;
  int64_t result_snapshot_id_ = 0;  // The id of the snapshot to report.
};

}  // namespace

WriteResult FinishWrite(Context& context, WriteTurn& turn, const Version& previous,
                        const Compactor& compactor) {
  const CompactionTotals& totals = compactor.totals();
  const WriteResult result{std::max(totals.snapshot_id, previous.snapshot_id()), totals.rows};
  const auto or_warn = [&](const char* failure, const std::function<void()>& duty) {
    try {
      duty();
    } catch (...) {
      const Error error = CurrentError();
      if (error.code() != Errc::kCancelled)
        context.Warn(fmt::format("{}: {}", failure, error.what()));
    }
  };
  or_warn("upkeep failed, so old snapshots were not expired",
          [&] { KeepUp(context, turn, LastUpkeepMillis(previous)); });
  or_warn("the side index was not brought up to date", [&] {
    Table& table = turn.table();
    // A small write must not stall while a large table gets its first table-wide index.
    const size_t most_rows = std::max<size_t>(kRowsQuickToIndex, 4 * totals.rows);
    RefreshSideIndex(context, [&] { return table.Latest(); }, table.side(), most_rows);
  });
  compactor.ReleaseMemory();
  return result;
}

WriteResult Write(Context& context, const WriteTarget& target, const Dependence& dependence,
                  const Filler& fill) {
  return WriteTurn::Run(context, target.table, [&](WriteTurn& turn) {
    return WriteOperation(turn, target, dependence, fill).Run(context);
  });
}

WriteResult Compact(Context& context, Table& table, bool full) {
  return WriteTurn::Run(context, table, [&](WriteTurn& turn) {
    RecoverLostCommits(context, turn, Lookback::kAll);
    const VersionPtr previous = turn.Latest();
    Compactor compactor(turn, full ? Effort::kFull : Effort::kRepair);
    compactor.Run(context);
    return FinishWrite(context, turn, *previous, compactor);
  });
}

}  // namespace lakevec
