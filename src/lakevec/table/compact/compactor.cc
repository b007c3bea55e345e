#include "lakevec/table/compact/compactor.h"

#include <arrow/memory_pool.h>

#include <algorithm>

#include "lakevec/base/system.h"
#include "lakevec/table/compact/index_upkeep.h"
#include "lakevec/table/compact/lookup_changelog.h"
#include "lakevec/table/compact/rebase.h"
#include "lakevec/table/version/lineage.h"

namespace lakevec {

// A long compaction can be rebased onto rivals' commits only if it started without level-0 files.
// So where readers do not see those files, it leaves them to a separate kPublish compaction.
bool Compactor::SkipsLevel0(const Bucket& bucket) const {
  return effort_ != Effort::kPublish && bucket.definition()->unique_above_level0;
}

// Returns `bucket` without the level-0 files that arrived after `work` was done. If `work` is not
// done yet and SkipsLevel0 holds, all level-0 files are left out.
std::shared_ptr<const Bucket> Compactor::WithoutArrivals(
    const std::shared_ptr<const Bucket>& bucket, const Work& work) const {
  if (!bucket->has_level0() || (!work.after && !SkipsLevel0(*bucket))) return bucket;
  std::vector<ManifestEntry> files = bucket->files();
  while (!files.empty() && files.back().file.level == 0 &&
         (!work.after || std::ranges::count(work.before->level0_files(), files.back()) == 0)) {
    files.pop_back();
  }
  if (files.size() == bucket->files().size()) return bucket;
  return bucket->With(std::move(files), bucket->index_files());
}

// Brings `work` up to date with `bucket`, by rebasing it if possible and else by compacting anew.
void Compactor::Update(Context& context, const std::shared_ptr<const Bucket>& bucket,
                       Work& work) const {
  if (work.after && work.after != work.before) {
    const auto now = WithoutArrivals(bucket, work);
    const auto after = std::exchange(work.after, nullptr);
    auto rebased = Rebase(context, *std::exchange(work.before, now), *after, *now, *work.files);
    if (rebased && effort_ == Effort::kReindex) {
      // The levels that rivals have written meanwhile have payloads of the old definition.
      rebased = UpdateIndex(context, *rebased, *rebased->reader().Stored(context), rebased,
                            IndexScope::kAfresh, *work.files);
    }
    work.after = std::move(rebased);
    if (work.after) return;
  }
  work.after = nullptr;
  work.changelog.clear();
  work.before = WithoutArrivals(bucket, work);
  if (!may_start_) {
    work.after = work.before;
    work.files = nullptr;
    return;
  }
  const auto compact = [&](Effort effort) {
    work.files = std::make_unique<NewFiles>(turn_.files());
    auto after = CompactBucket(context, work.before, effort, *work.files, sizes_);
    work.changelog = WriteLookupChangelog(context, *work.before, *after, *work.files);
    work.after = std::move(after);
  };
  try {
    compact(effort_);
  } catch (const Error& error) {
    // The sum of the newer levels can overflow although the sum of all of them fits.
    const Definition& definition = *bucket->definition();
    if (error.code() != Errc::kInvalidArgument || definition.unique_above_level0 ||
        !definition.engine.can_fail()) {
      throw;
    }
    compact(Effort::kFull);
  }
}

Commit Compactor::Prepare(Context& context, const Version& version) {
  const auto needed = [&](const BucketId& id) {
    const auto found = version.buckets.find(id);
    return found != version.buckets.end() &&
           (effort_ != Effort::kPublish || found->second->has_level0());
  };
  std::erase_if(works_, [&](const auto& work) { return !needed(work.first); });
  std::vector<std::pair<std::shared_ptr<const Bucket>, Work*>> stale;
  for (const auto& [id, bucket] : version.buckets) {
    if (!needed(id)) continue;
    Work& work = works_[id];
    if (!work.after || !work.before->SameContents(*WithoutArrivals(bucket, work))) {
      stale.emplace_back(bucket, &work);
    }
  }
  // The buckets that are redone take in the files that have arrived. The others must then do so
  // too, or a write to several buckets would be published in part.
  if (effort_ == Effort::kPublish && !stale.empty()) {
    for (auto& [id, work] : works_) {
      const auto& bucket = version.buckets.at(id);
      if (!work.after || !bucket->definition()->unique_above_level0 ||
          work.before->SameContents(*bucket)) {
        continue;
      }
      if (work.before->SameContents(*WithoutArrivals(bucket, work)))
        stale.emplace_back(bucket, &work);
      work.after = nullptr;
    }
  }
  context.ParallelFor(stale.size(), [&](size_t i) {
    try {
      Update(context, stale[i].first, *stale[i].second);
    } catch (const Error& error) {
      if (error.code() != Errc::kOutOfMemory || stale.size() == 1) throw;
    }
  });
  // Buckets that did not fit in memory side by side may fit one at a time.
  for (const auto& [bucket, work] : stale) {
    if (!work->after) Update(context, bucket, *work);
  }

  Commit commit{kCompactCommit};
  for (const auto& [id, work] : works_) {
    if (work.after == work.before || work.after->SameContents(*work.before)) continue;
    const auto after = effort_ == Effort::kMerge ? CloseLevelGaps(work.after) : work.after;
    const auto arrivals =
        std::span(version.buckets.at(id)->files()).subspan(work.before->files().size());
    commit.buckets[id] = arrivals.empty() ? after : after->Appending(arrivals);
    commit.changelog.insert(commit.changelog.end(), work.changelog.begin(), work.changelog.end());
    work.files->Sync();  // Now, while a failure can still leave the write undone.
    commit.new_files.push_back(work.files.get());
  }
  return commit;
}

void Compactor::Count(const Bucket& before, const Bucket& after) {
  totals_.published_files += std::ssize(before.level0_files()) - std::ssize(after.level0_files());
  for (const ManifestEntry& entry : after.files()) {
    if (std::ranges::count(before.files(), entry) > 0) continue;
    totals_.rows += entry.file.rows;
    totals_.bytes += entry.file.size;
  }
  totals_.payloads +=
      std::ranges::count_if(after.coverage().segments(), [&](const Segment& segment) {
        return std::ranges::count(before.index_files(), *segment.file) == 0;
      });
}

bool Compactor::TryCompact(Context& context, const Version& base, std::vector<NamedWrite> writes) {
  base.definition->CheckWritable();
  Commit commit = Prepare(context, InCommitOrder(base));
  if (commit.buckets.empty()) return true;
  commit.writes = std::move(writes);
  const std::optional<Snapshot> snapshot = TryCommit(context, turn_, base, commit);
  if (!snapshot) return false;
  totals_.snapshot_id = snapshot->id;
  for (const auto& [id, bucket] : commit.buckets) {
    Count(*base.buckets.at(id), *bucket);
    committed_.push_back(bucket);
  }
  works_.clear();
  return true;
}

void Compactor::ReleaseMemory() const {
  constexpr int64_t kBytesWorthTrimming = 4 << 20;
  if (totals_.bytes < kBytesWorthTrimming) return;
  arrow::default_memory_pool()->ReleaseUnused();
  TrimHeap();
}

void Compactor::Run(Context& context) {
  if (effort_ != Effort::kPublish && turn_.Latest()->UnpublishedFiles() > 0) {
    Compactor publisher(turn_, Effort::kPublish);
    publisher.Run(context);
    totals_ = publisher.totals_;
    committed_ = publisher.committed_;
  }
  turn_.Retry(context, [&](const VersionPtr& base) {
    return TryCompact(context, *base) ? Attempt::kDone : Attempt::kLost;
  });
}

}  // namespace lakevec
