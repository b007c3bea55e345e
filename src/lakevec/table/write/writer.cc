#include "lakevec/table/write/writer.h"

#include <arrow/memory_pool.h>

#include <algorithm>

#include "lakevec/table/compact/merge_check.h"
#include "lakevec/table/compact/recovery.h"
#include "lakevec/table/upkeep/upkeep.h"
#include "lakevec/table/version/lineage.h"
#include "lakevec/table/write/deferred_work.h"

namespace lakevec {
namespace {

// A larger write prepares its compaction before it locks rivals out, and risks doing that twice.
constexpr int64_t kMostBytesPreparedUnderLock = 16 << 20;

class WriteOperation {
 public:
  WriteOperation(WriteTurn& turn, const WriteJob& job, std::optional<StagedRows> staged)
      : turn_(turn), job_(job), staged_(std::move(staged)), key_counter_(job.keys) {}

  std::vector<WriteResult> Run(Context& context) {
    // Until its own rows have landed, the turn commits only to publish or recover those of others.
    turn_.set_operations({{"compact"}});
    const VersionPtr previous = turn_.Latest();
    previous->definition->CheckWritable();
    RecoverLostCommits(context, turn_, Lookback::kRecent);
    turn_.Retry(context, [&](const VersionPtr& base) { return TryAppend(context, base); });
    if (appends_.empty() && !is_repeat_) return Results();

    FinishCommitted(
        context,
        "the rows are committed, but may not be visible until the next write or compaction",
        [&](Context& finishing) {
          turn_.Retry(finishing,
                      [&](const VersionPtr& base) { return TryPublish(finishing, base); });
          // The rival that published the rows may have died before it synced.
          if (publisher_->totals().snapshot_id != snapshot_id_) turn_.snapshots().Sync();
        });
    FinishWrite(context, turn_, *previous, *publisher_);
    return Results();
  }

 private:
  std::vector<WriteResult> Results() const {
    std::vector<WriteResult> results;
    for (size_t i = 0; i < counts_.size(); ++i) {
      results.push_back({snapshot_id_, counts_[i].rows, keys_[i].inserted, keys_[i].replaced,
                         counts_[i].deleted});
    }
    return results;
  }

  std::vector<OperationRecord> Operations() const {
    std::vector<OperationRecord> records;
    for (size_t i = 0; i < job_.writes.size(); ++i) {
      records.push_back({job_.writes[i].name, job_.writes[i].commit_id, counts_[i].rows});
      if (!job_.writes[i].is_upsert) continue;
      records.back().inserted = keys_[i].inserted;
      records.back().replaced = keys_[i].replaced;
      records.back().deleted = counts_[i].deleted;
    }
    return records;
  }

  void SetCounts(std::vector<RowCounts> counts) {
    counts_ = std::move(counts);
    keys_.assign(counts_.size(), {});
  }

  // `appended` has the staged files.
  void CountKeys(Context& context, const Version& appended) {
    if (std::ranges::any_of(job_.writes, &WriteJob::Member::is_upsert))
      keys_ = key_counter_.Count(context, appended, staged_->flushed.data);
  }

  // Those of the job's writes that have a commit id.
  std::vector<NamedWrite> NamedWrites() const {
    std::vector<NamedWrite> writes;
    for (size_t i = 0; i < job_.writes.size(); ++i) {
      if (const auto& id = job_.writes[i].commit_id) writes.push_back({*id, counts_[i].rows});
    }
    return writes;
  }

  // A write that changes nothing still records its id, or a replay could change later rows.
  bool HasNothingToCommit() const { return staged_->flushed.data.empty() && NamedWrites().empty(); }

  // If so, this takes the counts that the writes reported then.
  bool HasLanded(Context& context, const Version& base) {
    std::vector<RowCounts> counts;
    for (const WriteJob::Member& write : job_.writes) {
      if (const auto rows = WriteTarget(turn_.table(), write.commit_id).Landed(context, base))
        counts.emplace_back(*rows);
    }
    if (counts.empty()) return false;
    if (counts.size() < job_.writes.size())
      Fail(Errc::kConflict, "another writer used one of the commit ids");
    SetCounts(std::move(counts));
    return true;
  }

  // Returns kDone once the rows are in an APPEND snapshot, or if there is nothing to append.
  Attempt TryAppend(Context& context, const VersionPtr& base) {
    base->definition->CheckWritable();
    if (HasLanded(context, *base)) {
      is_repeat_ = true;
      pending_ = base->Level0Files();
      if (!publisher_) publisher_.emplace(turn_, Effort::kPublish);
      return Attempt::kDone;
    }
    if (!job_.dependence.is_blind()) {
      if (base->UnpublishedFiles() > 0) return PublishOthers(context, *base);
      if (staged_) Validate(context, base);
    }
    if (!staged_) Stage(context, base);
    snapshot_id_ = staged_->base->snapshot_id();
    SetCounts(staged_->counts);
    if (HasNothingToCommit()) return Attempt::kDone;
    return publisher_ ? TryCommitStaged(context, *base) : Prepare(context, *base);
  }

  // A live rival is about to publish its own rows, and will have by the time that it frees the
  // lock.
  Attempt PublishOthers(Context& context, const Version& base) {
    const bool was_locked = turn_.has_locked_out_rivals();
    turn_.LockOutRivals(context);
    Compactor(turn_, Effort::kPublish,
              MergesOfWrite(context, turn_.table(), base, base.Level0Files()))
        .Run(context);
    if (!was_locked) turn_.AdmitRivals();
    return Attempt::kAdvanced;
  }

  // Drops the staged rows if rivals have spoiled them. They are then derived again with rivals
  // locked out, so that a stream of those cannot win each time.
  void Validate(Context& context, const VersionPtr& base) {
    if (ConflictsWith(context, *base, *valid_for_, job_.dependence, staged_->flushed.data)) {
      publisher_.reset();
      staged_.reset();
    }
    valid_for_ = base;
  }

  void Stage(Context& context, const VersionPtr& base) {
    if (!job_.fill)
      Fail(Errc::kConflict, "the commit id was forgotten during the write; try again");
    auto files = std::make_unique<NewFiles>(turn_.files());
    WriteBuffer buffer(context, *base, *files);
    std::vector<RowCounts> counts = job_.fill(*base, buffer);
    staged_ = {base, std::move(files), buffer.Finish(), std::move(counts)};
    key_counter_ = KeyCounter(job_.keys);
    valid_for_ = base;
  }

  // Makes the staged files fit `base`, if rivals have committed since they were written.
  void CatchUp(Context& context, const Version& base) {
    const Version& first = *staged_->base;
    if (base.definition->buckets != first.definition->buckets) {
      Fail(Errc::kConflict, "the number of buckets changed during the write; try again");
    }
    if (base.definition->options.changelog_producer !=
        first.definition->options.changelog_producer) {
      Fail(Errc::kConflict, "changelog-producer changed during the write; try again");
    }
    if (base.snapshot != first.snapshot) Renumber(context, base, *staged_->files, staged_->flushed);
  }

  // Writes the files of the compaction that will publish the rows, without committing anything.
  Attempt Prepare(Context& context, const Version& base) {
    int64_t bytes = 0;
    for (const ManifestEntry& entry : staged_->flushed.data) bytes += entry.file.size;
    if (bytes <= kMostBytesPreparedUnderLock && !turn_.has_locked_out_rivals()) {
      turn_.LockOutRivals(context);
      return Attempt::kAdvanced;
    }
    CatchUp(context, base);
    staged_->files->StartSync();
    // The index is built next, in memory that is not Arrow's.
    if (bytes > kMostBytesPreparedUnderLock) arrow::default_memory_pool()->ReleaseUnused();
    publisher_.emplace(turn_, Effort::kPublish,
                       MergesOfWrite(context, turn_.table(), base, staged_->flushed.data));
    UnlessExpired(base, [&] {
      const Version appended = InCommitOrder(base).Appending(staged_->flushed.data);
      publisher_->Prepare(context, appended);
      // Now, while the deletion vectors are at hand, and before rivals may be locked out.
      CountKeys(context, appended);
    });
    prepared_for_ = {base.snapshot, base.definition};
    context.Check();
    turn_.Establish();
    turn_.LockOutRivals(context);
    return Attempt::kAdvanced;
  }

  Attempt TryCommitStaged(Context& context, const Version& base) {
    CatchUp(context, base);
    const std::vector<ManifestEntry>& entries = staged_->flushed.data;
    const Version next = base.Appending(entries);
    CountKeys(context, next);
    Commit commit{.kind = kAppendCommit,
                  .new_files = {staged_->files.get()},
                  .properties = EncodeOperations(Operations()),
                  .writes = NamedWrites(),
                  .changelog = staged_->flushed.changelog};
    for (const ManifestEntry& entry : entries) {
      commit.buckets[entry.bucket] = next.buckets.at(entry.bucket);
    }
    // Prepare has already tried these merges only if the table has deletion vectors, and only
    // against its own version. Otherwise they must be checked before the commit.
    if (prepared_for_ != std::pair(base.snapshot, base.definition) ||
        !base.definition->unique_above_level0) {
      for (const auto& [id, bucket] : commit.buckets)
        CheckMerges(context, *bucket, bucket->upper_runs());
    }
    const std::optional<Snapshot> snapshot = TryCommit(context, turn_, base, commit);
    if (!snapshot) return Attempt::kLost;
    appends_.Add(*snapshot);
    turn_.set_operations(Operations());
    pending_.insert(pending_.end(), entries.begin(), entries.end());
    return Attempt::kDone;
  }

  // Returns kDone once `base` shows the rows. The next compaction publishes them, even a rival's.
  Attempt TryPublish(Context& context, const VersionPtr& base) {
    const Snapshot* append = appends_.FindIn(*base);
    if (append == nullptr && !is_repeat_) {
      // Another engine has overwritten the APPEND.
      const Attempt again = TryAppend(context, base);
      const bool nothing_to_do = again == Attempt::kDone && !is_repeat_ && HasNothingToCommit();
      if (nothing_to_do && !publisher_) publisher_.emplace(turn_, Effort::kPublish);
      return again == Attempt::kLost || nothing_to_do ? again : Attempt::kAdvanced;
    }
    snapshot_id_ = base->snapshot_id();
    const bool is_pending = std::ranges::any_of(pending_, [&](const ManifestEntry& entry) {
      return std::ranges::count(base->BucketOrEmpty(entry.bucket)->level0_files(), entry) > 0;
    });
    if (is_pending) {
      // If another engine has built on the APPEND and then overwritten it, its ids are not on
      // record.
      std::vector<NamedWrite> writes = NamedWrites();
      std::erase_if(writes, [&](const NamedWrite& write) {
        return turn_.table().commit_log().Find(context, *base, write.commit_id).has_value();
      });
      return publisher_->TryCompact(context, *base, writes) ? Attempt::kAdvanced : Attempt::kLost;
    }
    const bool stands_alone = append != nullptr && append->id == base->snapshot_id();
    return stands_alone ? Seal(context, turn_, *base) : Attempt::kDone;
  }

  WriteTurn& turn_;
  const WriteJob& job_;
  std::optional<StagedRows> staged_;
  VersionPtr valid_for_;  // The last version in which no rival had spoiled the staged rows.
  std::optional<Compactor> publisher_;  // Set once the staged rows have been prepared.
  std::pair<std::optional<Snapshot>, std::shared_ptr<const Definition>> prepared_for_;
  CommittedSnapshots appends_;          // The APPEND snapshots that this write has made.
  std::vector<ManifestEntry> pending_;  // These must leave level 0 before the write returns.
  bool is_repeat_ = false;              // Whether writes with its commit ids had already landed.
  KeyCounter key_counter_;
  // The outcome: a snapshot that shows the writes, and the counts of each.
  int64_t snapshot_id_ = 0;
  std::vector<RowCounts> counts_;
  std::vector<KeyCounts> keys_;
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
  turn.AdmitRivals();
  or_warn("upkeep failed, so old snapshots were not expired",
          [&] { KeepUp(context, turn, LastUpkeepMillis(previous)); });
  Table& table = turn.table();
  or_warn("the side index was not brought up to date",
          [&] { RefreshOrDefer(context, table, totals.rows); });
  compactor.ReleaseMemory();
  or_warn("no merge was started", [&] {
    const bool is_behind = DeferMerges(context, table, compactor);
    turn.Unlock();  // The merges need the lock to commit.
    if (is_behind) AwaitMerges(table, std::chrono::steady_clock::now() - turn.start());
  });
  return result;
}

std::vector<WriteResult> RunWriteJob(Context& context, WriteTurn& turn, const WriteJob& job,
                                     std::optional<StagedRows> staged) {
  return WriteOperation(turn, job, std::move(staged)).Run(context);
}

WriteResult Write(Context& context, const WriteTarget& target, const Dependence& dependence,
                  const Filler& fill, bool is_upsert) {
  const auto fill_one = [&](const Version& base, WriteBuffer& buffer) {
    return std::vector{fill(base, buffer)};
  };
  return WriteTurn::Run(context, target.table, [&](WriteTurn& turn) {
    const WriteJob job{{{turn.name(), target.commit_id, is_upsert}}, dependence, fill_one};
    return RunWriteJob(context, turn, job)[0];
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
