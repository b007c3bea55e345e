#include "lakevec/table/writer.h"

#include <arrow/memory_pool.h>

#include <algorithm>

#include "lakevec/base/system.h"
#include "lakevec/table/commit.h"
#include "lakevec/table/expire.h"

namespace lakevec {
namespace {

// The allocators keep what a merge has freed, so a long-lived writer would grow to several times
// the memory that it uses. Small merges are spared the cost of giving it back.
constexpr int64_t kBytesWorthTrimming = 4 << 20;

// Compacts buckets, and remembers the results, so that a lost race redoes only what it spoiled.
class Compactor {
 public:
  Compactor(Effort effort, std::string user) : effort_(effort), user_(std::move(user)) {}

  Commit Prepare(Context& context, const Version& version) {
    std::vector<Work*> stale;
    std::map<BucketId, Work> works;
    for (const auto& [id, bucket] : version.buckets) {
      if (effort_ == Effort::kPublish && !bucket->has_level0()) continue;
      const auto known = works_.find(id);
      if (known != works_.end() && known->second.before->SameContents(*bucket)) {
        works.insert(works_.extract(known));
      } else {
        stale.push_back(
            &(works[id] = {bucket, nullptr, std::make_unique<NewFiles>(version.store->files())}));
      }
    }
    works_.clear();
    context.ParallelFor(stale.size(), [&](size_t i) {
      stale[i]->after = CompactBucket(context, stale[i]->before, effort_, *stale[i]->files);
    });
    works_ = std::move(works);

    Commit commit{kCompactCommit, user_};
    for (const auto& [id, work] : works_) {
      if (work.after == work.before) continue;
      commit.buckets[id] = work.after;
      commit.new_files.push_back(work.files.get());
    }
    return commit;
  }

 private:
  struct Work {
    std::shared_ptr<const Bucket> before;
    std::shared_ptr<const Bucket> after;
    std::unique_ptr<NewFiles> files;
  };

  Effort effort_;
  std::string user_;
  std::map<BucketId, Work> works_;
};

class Writer {
 public:
  Writer(Context& context, Table& table)
      : context_(context),
        table_(table),
        lock_(table.LockForWriting(context)),
        backoff_(table.Current()->definition->options) {}

  WriteResult Write(Dependence dependence, const Filler& fill) {
    for (;; backoff_.Wait(context_)) {
      auto base = table_.Current();
      // Another job may be going to fill a write-only table, but its first load is ours to index.
      if (table_.established()) CheckMayWrite(*base->definition);
      if (dependence != Dependence::kBlind && base->UnpublishedFiles() > 0) {
        Compactor compactor(Effort::kPublish, user_);
        Compact(context_, compactor, [](const Version& /*version*/) { return false; });
        if (base = table_.Current(); base->UnpublishedFiles() > 0) continue;
      }
      NewFiles staged(base->store->files());
      WriteBuffer buffer(context_, *base, staged);
      WriteResult result{base->snapshot_id(), fill(*base, buffer)};
      std::vector<ManifestEntry> entries = buffer.Finish();
      if (entries.empty()) return result;

      Compactor compactor(Effort::kPublish, user_);
      compactor.Prepare(context_, base->Appending(entries));
      context_.Check();
      table_.Establish();
      if (!Append(base, dependence, staged, entries)) continue;
      committed_ = 0;
      Publish(compactor, entries, result);
      return result;
    }
  }

  WriteResult Repair(Effort effort) {
    Compactor compactor(effort, user_);
    WriteResult result;
    result.rows = Compact(context_, compactor, [](const Version& /*version*/) { return false; });
    Finish(result);
    return result;
  }

 private:
  // Returns false if the rows were derived from a state that is no longer there.
  bool Append(const std::shared_ptr<const Version>& first_base, Dependence dependence,
              NewFiles& staged, std::vector<ManifestEntry>& entries) {
    for (auto base = first_base;;) {
      const Version next = base->Appending(entries);
      Commit commit{kAppendCommit, user_, {}, {&staged}};
      for (const ManifestEntry& entry : entries) {
        commit.buckets[entry.bucket] = next.buckets.at(entry.bucket);
      }
      if (table_.Current()->definition == base->definition && TryCommit(*base, commit)) return true;

      backoff_.Wait(context_);
      base = table_.Current();
      CheckMayWrite(*base->definition);
      if (base->definition->buckets != first_base->definition->buckets) {
        Fail(Errc::kConflict, "the number of buckets changed during the write; try again");
      }
      const auto changed = [&](const ManifestEntry& entry) {
        return !base->BucketOrEmpty(entry.bucket)
                    ->SameContents(*first_base->BucketOrEmpty(entry.bucket));
      };
      if (dependence == Dependence::kReadsAll && base->snapshot_id() != first_base->snapshot_id()) {
        return false;
      }
      if (dependence != Dependence::kBlind && std::ranges::any_of(entries, changed)) return false;
      Renumber(context_, *base, staged, entries);
    }
  }

  void Publish(Compactor& compactor, std::span<const ManifestEntry> entries, WriteResult& result) {
    const auto published = [&](const Version& version) {
      return std::ranges::none_of(entries, [&](const ManifestEntry& entry) {
        return std::ranges::count(version.BucketOrEmpty(entry.bucket)->files(), entry) > 0;
      });
    };
    try {
      Context finishing = context_.WithoutCancellation();  // Stopping now would only leave doubt.
      Compact(finishing, compactor, published);
    } catch (...) {
      Fail(Errc::kOutcomeUnknown,
           "the rows are committed, but may not be visible until the next write or compaction: {}",
           CurrentError().what());
    }
    Finish(result);
  }

  // Commits a compaction of the latest version, unless `done` holds for it or there is nothing to
  // do. Returns the rows in the files that it added.
  int64_t Compact(Context& context, Compactor& compactor,
                  const std::function<bool(const Version&)>& done) {
    for (;; backoff_.Wait(context)) {
      const auto base = table_.Current();
      base->definition->CheckWritable();
      if (done(*base)) return 0;
      const Commit commit = compactor.Prepare(context, *base);
      if (commit.buckets.empty()) return 0;
      if (!TryCommit(*base, commit)) continue;
      int64_t rows = 0;
      for (const auto& [id, bucket] : commit.buckets) {
        for (const ManifestEntry& entry : bucket->files()) {
          if (std::ranges::count(base->buckets.at(id)->files(), entry) == 0) {
            rows += entry.file.rows;
            bytes_ += entry.file.size;
          }
        }
      }
      committed_ = base->snapshot_id() + 1;
      return rows;
    }
  }

  // Runs while the compactor still holds the new files open, so the new version finds them warm.
  void Finish(WriteResult& result) {
    result.snapshot_id = committed_;
    try {
      const auto version = table_.Current();
      if (committed_ == 0) result.snapshot_id = version->snapshot_id();
      ExpireAfterCommit(*version);
    } catch (...) {
      result.warning = fmt::format("old snapshots were not expired: {}", CurrentError().what());
    }
    if (bytes_ < kBytesWorthTrimming) return;
    arrow::default_memory_pool()->ReleaseUnused();
    TrimHeap();
  }

  Context& context_;
  Table& table_;
  std::unique_lock<std::timed_mutex> lock_;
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

WriteResult Write(Context& context, Table& table, Dependence dependence, const Filler& fill) {
  return Writer(context, table).Write(dependence, fill);
}

WriteResult Compact(Context& context, Table& table, bool full) {
  return Writer(context, table).Repair(full ? Effort::kFull : Effort::kRepair);
}

}  // namespace lakevec
