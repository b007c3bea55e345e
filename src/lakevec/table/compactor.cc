#include "lakevec/table/compactor.h"

#include "lakevec/table/index_upkeep.h"
#include "lakevec/table/rebase.h"

namespace lakevec {

void Compactor::Update(Context& context, const std::shared_ptr<const Bucket>& bucket,
                       Work& work) const {
  const auto after = std::exchange(work.after, nullptr);
  const auto before = std::exchange(work.before, bucket);
  if (after && after != before) work.after = Rebase(context, *before, *after, *bucket, *work.files);
  if (work.after && effort_ == Effort::kReindex) {
    // The levels that rivals have written meanwhile have payloads of the old definition.
    const auto rebased = std::exchange(work.after, nullptr);
    work.after = UpdateIndex(context, *rebased, *rebased->Stored(context), rebased,
                             IndexScope::kAfresh, *work.files);
  }
  if (work.after) return;
  const auto compact = [&](Effort effort) {
    work.files = std::make_unique<NewFiles>(files_);
    work.after = CompactBucket(context, bucket, effort, *work.files);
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
    if (!work.after || !work.before->SameContents(*bucket)) stale.emplace_back(bucket, &work);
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

  Commit commit{kCompactCommit, user_};
  for (const auto& [id, work] : works_) {
    if (work.after == work.before || work.after->SameContents(*work.before)) continue;
    commit.buckets[id] = work.after;
    work.files->Sync();  // Now, while a failure can still leave the write undone.
    commit.new_files.push_back(work.files.get());
  }
  return commit;
}

}  // namespace lakevec
