#include "lakevec/table/writer.h"

#include <arrow/memory_pool.h>

#include <algorithm>

#include "lakevec/base/system.h"
#include "lakevec/table/compactor.h"
#include "lakevec/table/expire.h"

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
  Writer(Context& context, const Target& target)
      : context_(context),
        table_(target.table),
        commit_id_(target.commit_id),
        lock_(table_.LockForWriting(context)),
        base_(table_.Latest()),
        backoff_(base_->definition->options) {}
  ~Writer() { table_.NoteChange(); }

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
      NewFiles staged(base->store->files());
      WriteBuffer buffer(context_, *base, staged);
      WriteResult result{base->snapshot_id()};
      const auto run_filler = [&] { result.rows = fill(*base, buffer); };
      if (dependence.is_blind()) {
        run_filler();
      } else if (!UnlessExpired(*base, run_filler)) {
        continue;
      }
      std::vector<ManifestEntry> entries = buffer.Finish();
      if (entries.empty()) return result;

      Compactor compactor(Effort::kPublish, user_);
      UnlessExpired(*base, [&] { compactor.Prepare(context_, base->Appending(entries)); });
      context_.Check();
      table_.Establish();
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
    Compactor compactor(effort, user_);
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

 private:
  void Retry(Context& context) {
    backoff_.Wait(context);
    base_ = table_.Latest();
  }

  std::optional<int64_t> Landed() {
    return commit_id_ ? table_.commit_log().Find(*base_, *commit_id_) : std::nullopt;
  }

  WriteResult Complete(int64_t rows) {
    WriteResult result{.rows = rows};
    Compactor compactor(Effort::kPublish, user_);
    Publish(compactor, result,
            [](const Version& version) { return version.UnpublishedFiles() == 0; });
    return result;
  }

  void PublishOthers() {
    Compactor compactor(Effort::kPublish, user_);
    while (!TryCompact(context_, compactor)) Retry(context_);
    base_ = table_.Latest();
  }

  // Returns false if the rows were derived from a state that is no longer there, or have landed.
  bool Append(const Dependence& dependence, NewFiles& staged, std::vector<ManifestEntry>& entries,
              int64_t rows) {
    const auto first = base_;
    for (base_ = table_.Latest();; Retry(context_)) {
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
      if (TryCommit(context_, *base_, commit)) return true;
    }
  }

  // Whoever compacts next publishes the rows, so `done` may come to hold through a rival.
  void Publish(Compactor& compactor, WriteResult& result,
               const std::function<bool(const Version&)>& done) {
    committed_ = 0;
    try {
      Context finishing = context_.WithGrace();  // Stopping at once would only leave doubt.
      const Context::Scope scope(&finishing);
      base_ = table_.Latest();
      while (!done(*base_) && !TryCompact(finishing, compactor)) Retry(finishing);
      // The rival may have died before it synced.
      if (committed_ == 0) base_->store->files().SyncFolder(base_->store->Path("snapshot"));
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
    if (!TryCommit(context, *base_, commit)) return std::nullopt;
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
      ExpireAfterCommit(*table_.Latest());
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
  Table& table_;
  const std::optional<std::string> commit_id_;
  std::unique_lock<std::timed_mutex> lock_;
  std::shared_ptr<const Version> base_;  // What the next commit follows.
  Backoff backoff_;
  const std::string user_ = NewCommitUser();
  int64_t committed_ = 0;
  int64_t bytes_ = 0;  // Of the data files that its compactions added.
};

}  // namespace

std::string NewCommitUser() { return std::string(kCommitUserPrefix) + RandomUuid(); }

void CheckMayWrite(const Definition& definition) {
  definition.CheckWritable();
  if (definition.options.Flag("write-only")) {
    Fail(Errc::kUnsupported,
         "lakevec cannot write a table with the option write-only=true, since each of its writes "
         "compacts; it can compact such a table when asked to");
  }
}

WriteResult Write(Context& context, const Target& target, const Dependence& dependence,
                  const Filler& fill) {
  return Writer(context, target).Write(dependence, fill);
}

WriteResult Compact(Context& context, Table& table, bool full) {
  return Writer(context, table).Repair(full ? Effort::kFull : Effort::kRepair);
}

}  // namespace lakevec
