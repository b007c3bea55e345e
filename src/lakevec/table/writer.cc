#include "lakevec/table/writer.h"

#include <arrow/memory_pool.h>

#include <algorithm>

#include "lakevec/base/system.h"
#include "lakevec/table/compactor.h"
#include "lakevec/table/expire.h"
#include "lakevec/table/merge_check.h"

namespace lakevec {
namespace {

// The allocators keep what a merge has freed, so a long-lived writer would grow to several times
// the memory that it uses. Small merges are spared the cost of giving it back.
constexpr int64_t kBytesWorthTrimming = 4 << 20;

// Returns false if `step` failed because the files of `version` expired under it.
bool UnlessExpired(const Version& version, const std::function<void()>& step) try {
  step();
  return true;
} catch (const Error& error) {
  if (error.code() != Errc::kNotFound || !version.HasExpired()) throw;
  return false;
}

bool Spoils(const Version& now, const Version& base, const Dependence& dependence,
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

class Writer {
 public:
  Writer(Context& context, WriteTurn& turn, std::optional<std::string> commit_id = std::nullopt)
      : context_(context),
        turn_(turn),
        table_(turn.table()),
        commit_id_(std::move(commit_id)),
        base_(turn.Latest()),
        backoff_(base_->definition->options) {}

  WriteResult Write(const Dependence& dependence, const Filler& fill) {
    for (;; Retry(context_)) {
      // Another job may be going to fill a write-only table, but its first load is ours to index.
      if (table_.established()) CheckMayWrite(*base_->definition);
      if (const std::optional<int64_t> rows = Landed()) return Complete(*rows);
      if (!dependence.is_blind() && base_->UnpublishedFiles() > 0) {
        PublishOthers();
        if (base_->UnpublishedFiles() > 0 || Landed()) continue;
      }
      const auto base = base_;
      NewFiles staged(turn_.files());
      WriteBuffer buffer(context_, *base, staged);
      WriteResult result{base->snapshot_id()};
      const auto run_filler = [&] { result.rows = fill(*base, buffer); };
      if (dependence.is_blind()) {
        run_filler();
      } else if (!UnlessExpired(*base, run_filler)) {
        continue;
      }
      std::vector<ManifestEntry> entries = buffer.Finish();
      // A write that changes nothing still records its id, or a replay could change later rows.
      if (entries.empty() && !commit_id_) return result;

      Compactor compactor = Publisher();
      UnlessExpired(*base, [&] { compactor.Prepare(context_, base->Appending(entries)); });
      context_.Check();
      turn_.Establish();
      if (!Append(dependence, staged, entries, result.rows)) continue;
      Publish(compactor, result, [&](const Version& version) {
        return std::ranges::none_of(entries, [&](const ManifestEntry& entry) {
          return std::ranges::count(version.BucketOrEmpty(entry.bucket)->files(), entry) > 0;
        });
      });
      return result;
    }
  }

  WriteResult Repair(Effort effort) {
    Compactor compactor(turn_.files(), effort, user_);
    return Repair(compactor);
  }

  WriteResult Reindex(const Redefine& redefine) {
    Compactor compactor(turn_.files(), Effort::kReindex, user_);
    std::shared_ptr<const Definition> old;
    for (;; Retry(context_)) {
      if (base_->definition != old) {
        old = base_->definition;
        redefined_ = redefine(*old);
        redefined_->CheckWritable();
      }
      // The build can be carried over rivals' commits only if it starts without level-0 files.
      if (redefined_->index && base_->UnpublishedFiles() > 0) PublishOthers();
      if (base_->definition != old) continue;
      const auto build = [&] { compactor.Prepare(context_, *Redefined(*base_)); };
      if (!UnlessExpired(*base_, build)) continue;
      context_.Check();
      if (turn_.TryStoreSchema(redefined_->schema)) break;
    }
    try {
      Reload();
      return Repair(compactor);
    } catch (...) {
      if (CurrentError().code() == Errc::kOutcomeUnknown) throw;
      Schema restored = old->schema;
      restored.id = redefined_->schema.id + 1;
      restored.time_millis = NowMillis();
      CleanUp([&] { turn_.TryStoreSchema(restored); });
      throw;
    }
  }

 private:
  std::shared_ptr<const Version> Redefined(const Version& version) const {
    return Version::Load(version.store, redefined_, version.snapshot, nullptr);
  }

  void Reload() {
    base_ = turn_.Latest();
    // A compactor knows its work by the definition's address, so the same object must be used.
    if (redefined_ && base_->definition->schema == redefined_->schema) base_ = Redefined(*base_);
  }

  void Retry(Context& context) {
    backoff_.Wait(context);
    Reload();
  }

  Compactor Publisher() const { return {turn_.files(), Effort::kPublish, user_}; }

  WriteResult Repair(Compactor& compactor) {
    WriteResult result;
    std::optional<int64_t> rows;
    while (!(rows = TryCompact(context_, compactor))) {
      // Its work can be carried over only between versions without level-0 files.
      for (Retry(context_); base_->UnpublishedFiles() > 0;) PublishOthers();
    }
    result.rows = *rows;
    Finish(result);
    return result;
  }

  std::optional<int64_t> Landed() {
    return commit_id_ ? table_.commit_log().Find(*base_, *commit_id_) : std::nullopt;
  }

  WriteResult Complete(int64_t rows) {
    WriteResult result{.rows = rows};
    Compactor compactor = Publisher();
    Publish(compactor, result,
            [](const Version& version) { return version.UnpublishedFiles() == 0; });
    return result;
  }

  void PublishOthers() {
    Compactor compactor = Publisher();
    while (!TryCompact(context_, compactor)) Retry(context_);
    Reload();
  }

  // Returns false if the rows were derived from a state that is no longer there, or have landed.
  bool Append(const Dependence& dependence, NewFiles& staged, std::vector<ManifestEntry>& entries,
              int64_t rows) {
    const auto first = base_;
    for (Reload();; Retry(context_)) {
      if (base_ != first) {
        if (base_->definition != first->definition) CheckMayWrite(*base_->definition);
        if (base_->definition->buckets != first->definition->buckets) {
          Fail(Errc::kConflict, "the number of buckets changed during the write; try again");
        }
        if (Landed() || Spoils(*base_, *first, dependence, entries)) return false;
        Renumber(context_, *base_, staged, entries);
      }
      const Version next = base_->Appending(entries);
      Commit commit{kAppendCommit, user_, {}, {&staged}, CommitLog::Mark(commit_id_, rows)};
      for (const ManifestEntry& entry : entries) {
        commit.buckets[entry.bucket] = next.buckets.at(entry.bucket);
      }
      // Preparing the compaction has tried these merges only if it looked up the old rows, and only
      // against the first version.
      const auto check_merges = [&] {
        if (base_ == first && base_->definition->unique_above_level0) return;
        for (const auto& [id, bucket] : commit.buckets) {
          CheckMerges(context_, *bucket, bucket->upper_runs());
        }
      };
      if (UnlessExpired(*base_, check_merges) && TryCommit(context_, turn_, *base_, commit)) {
        return true;
      }
    }
  }

  // Whoever compacts next publishes the rows, so `done` may come to hold through a rival.
  void Publish(Compactor& compactor, WriteResult& result,
               const std::function<bool(const Version&)>& done) {
    committed_ = 0;
    try {
      Context finishing = context_.WithGrace();  // Stopping at once would only leave doubt.
      const Context::Scope scope(&finishing);
      Reload();
      while (!done(*base_) && !TryCompact(finishing, compactor)) Retry(finishing);
      // The rival may have died before it synced.
      if (committed_ == 0) turn_.files().SyncFolder(base_->store->Path("snapshot"));
    } catch (...) {
      Fail(Errc::kOutcomeUnknown,
           "the rows are committed, but may not be visible until the next write or compaction: {}",
           CurrentError().what());
    }
    Finish(result);
  }

  // Returns the rows in the files that it added, or nothing if it lost the race.
  std::optional<int64_t> TryCompact(Context& context, Compactor& compactor) {
    base_->definition->CheckWritable();
    Commit commit;
    if (!UnlessExpired(*base_, [&] { commit = compactor.Prepare(context, *base_); })) {
      return std::nullopt;
    }
    if (commit.buckets.empty()) return 0;
    if (!TryCommit(context, turn_, *base_, commit)) return std::nullopt;
    int64_t rows = 0;
    for (const auto& [id, bucket] : commit.buckets) {
      for (const ManifestEntry& entry : bucket->files()) {
        if (std::ranges::count(base_->buckets.at(id)->files(), entry) == 0) {
          rows += entry.file.rows;
          bytes_ += entry.file.size;
        }
      }
    }
    committed_ = base_->snapshot_id() + 1;
    return rows;
  }

  // Runs while the compactor still holds the new files open, so the new version finds them warm.
  void Finish(WriteResult& result) {
    result.snapshot_id = std::max(committed_, base_->snapshot_id());
    try {
      ExpireAfterCommit(turn_);
    } catch (...) {
      if (const Error error = CurrentError(); error.code() != Errc::kCancelled) {
        result.warning = fmt::format("old snapshots were not expired: {}", error.what());
      }
    }
    if (bytes_ < kBytesWorthTrimming) return;
    arrow::default_memory_pool()->ReleaseUnused();
    TrimHeap();
  }

  Context& context_;
  WriteTurn& turn_;
  Table& table_;
  const std::optional<std::string> commit_id_;
  std::shared_ptr<const Version> base_;          // What the next commit follows.
  std::shared_ptr<const Definition> redefined_;  // Set by Reindex.
  Backoff backoff_;
  const std::string user_ = NewCommitUser();
  int64_t committed_ = 0;
  int64_t bytes_ = 0;  // Of the data files that its compactions added.
};

}  // namespace

std::string NewCommitUser() { return std::string(kCommitUserPrefix) + RandomUuid(); }

void CheckMayWrite(const Definition& definition) {
  definition.CheckWritable();
  if (definition.options.write_only) {
    Fail(Errc::kUnsupported,
         "lakevec cannot write a table with the option write-only=true, since each of its writes "
         "compacts; it can compact such a table when asked to");
  }
}

WriteResult Write(Context& context, const Target& target, const Dependence& dependence,
                  const Filler& fill) {
  return WriteTurn::Run(context, target.table, [&](WriteTurn& turn) {
    return Writer(context, turn, target.commit_id).Write(dependence, fill);
  });
}

WriteResult Compact(Context& context, Table& table, bool full) {
  return WriteTurn::Run(context, table, [&](WriteTurn& turn) {
    return Compact(context, turn, full ? Effort::kFull : Effort::kRepair);
  });
}

WriteResult Compact(Context& context, WriteTurn& turn, Effort effort) {
  return Writer(context, turn).Repair(effort);
}

WriteResult Reindex(Context& context, Table& table, const Redefine& redefine) {
  return WriteTurn::Run(context, table,
                        [&](WriteTurn& turn) { return Writer(context, turn).Reindex(redefine); });
}

}  // namespace lakevec
