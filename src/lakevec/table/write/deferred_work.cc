#include "lakevec/table/write/deferred_work.h"

#include <algorithm>
#include <set>
#include <thread>

#include "lakevec/table/side/side_changes.h"

namespace lakevec {
namespace {

MergeSizes MediumMerges(const Definition& definition) {
  constexpr size_t kTimesThoseOfWrite = 32;
  const auto of_write = static_cast<size_t>(definition.options.write_merge_size);
  return {.most = std::min(of_write, SIZE_MAX / kTimesThoseOfWrite) * kTimesThoseOfWrite};
}

constexpr size_t kRowsIndexedByWrite = 16 << 10;
constexpr size_t kRowsIndexedByFirstWrite = 1 << 20;

// A bucket whose newest level is this low will soon have none free, and writes must then merge
// more.
constexpr int32_t kLevelOfBackPressure = 3;

void RefreshInBackground(Context& context, Table& table) {
  table.background().side_index.Request(context.pool(), context.memory(), [&table](Context& own) {
    RunAtLowPriority(own, [&](Context& low) {
      RefreshSideIndex(low, [&] { return table.Latest(); }, table.side());
    });
  });
}

// The merge runs beside the writes, and takes their locks only to commit. Returns false if there
// was nothing to merge.
bool MergeOnce(Context& context, Table& table, MergeSizes sizes) {
  return WriteTurn::RunUnlocked(table, [&](WriteTurn& turn) {
    Compactor compactor(turn, Effort::kMerge, sizes);
    bool was_due = true;
    const auto prepare = [&](Context& current) {
      const VersionPtr base = turn.Latest();
      base->definition->CheckWritable();
      UnlessExpired(*base, [&] { was_due = !compactor.Prepare(current, *base).buckets.empty(); });
    };
    RunAtLowPriority(context, [&](Context& low) {
      prepare(low);
      if (!was_due) return;
      // Catching up with the writes now leaves little to do under their locks.
      compactor.StartNoMore();
      prepare(low);
      was_due = true;
    });
    if (!was_due) return false;
    turn.Lock(context);
    turn.LockOutRivals(context);
    turn.Retry(context, [&](const VersionPtr& base) {
      return compactor.TryCompact(context, *base) ? Attempt::kDone : Attempt::kLost;
    });
    turn.Latest();  // While the compactor holds the new files, so that they stay warm.
    turn.Unlock();
    compactor.ReleaseMemory();
    if (!table.side().Latest(*table.Latest())->columns().empty())
      RefreshInBackground(context, table);
    return true;
  });
}

void MergeLarge(Context& context, Table& table) {
  while (MergeOnce(context, table, {.least = MediumMerges(*table.Latest()->definition).most})) {
  }
}

// A large merge waits for the medium ones, whose inputs it would share.
void MergeMedium(Context& context, Table& table) {
  while (MergeOnce(context, table, MediumMerges(*table.Latest()->definition))) {
  }
  table.background().large_merges.Request(context.pool(), context.memory(),
                                          [&table](Context& own) { MergeLarge(own, table); });
}

}  // namespace

MergeSizes MergesOfWrite(Context& context, Table& table, const Version& base,
                         std::span<const ManifestEntry> written) {
  // Only deletion vectors can carry a merge over the writes that overtake it.
  if (!base.definition->unique_above_level0) return {};
  std::set<BucketId> buckets;
  for (const ManifestEntry& entry : written) buckets.insert(entry.bucket);
  const auto is_due = [&](const BucketId& id) {
    return IsMergeDue(context, *base.BucketOrEmpty(id), {});
  };
  if (!table.background().has_written && std::ranges::any_of(buckets, is_due)) return {};
  return {.most = static_cast<size_t>(base.definition->options.write_merge_size) /
                  std::max<size_t>(buckets.size(), 1)};
}

void RefreshOrDefer(Context& context, Table& table, size_t rows) {
  Table::Background& background = table.background();
  const size_t most_rows =
      std::max(background.has_written ? kRowsIndexedByWrite : kRowsIndexedByFirstWrite, 4 * rows);
  if (!RefreshSideIndex(context, [&] { return table.Latest(); }, table.side(), most_rows).is_whole)
    RefreshInBackground(context, table);
}

bool DeferMerges(Context& context, Table& table, const Compactor& compactor) {
  Table::Background& background = table.background();
  background.has_written = true;
  for (BackgroundTask* task : {&background.medium_merges, &background.large_merges}) {
    if (const std::optional<Error> failure = task->TakeFailure())
      context.Warn(
          fmt::format("a merge in the background failed, and lost no rows: {}", failure->what()));
  }
  if (const std::optional<Error> failure = background.side_index.TakeFailure())
    context.Warn(fmt::format("the side index was not brought up to date: {}", failure->what()));

  bool has_medium = false;
  bool has_large = false;
  bool is_behind = false;
  for (const auto& bucket : compactor.committed()) {
    if (!IsMergeDue(context, *bucket, {})) continue;
    (IsMergeDue(context, *bucket, MediumMerges(*bucket->definition())) ? has_medium : has_large) =
        true;
    is_behind |= bucket->runs()[bucket->upper_runs() - 1].level <= kLevelOfBackPressure;
  }
  if (has_medium || (has_large && !background.large_merges.is_busy())) {
    background.medium_merges.Request(context.pool(), context.memory(),
                                     [&table](Context& own) { MergeMedium(own, table); });
  }
  return is_behind;
}

void AwaitMerges(Table& table, std::chrono::steady_clock::duration duration) {
  constexpr std::chrono::milliseconds kLongestDelay(500);
  const auto end =
      std::chrono::steady_clock::now() + std::min<decltype(duration)>(2 * duration, kLongestDelay);
  Table::Background& background = table.background();
  while (std::chrono::steady_clock::now() < end &&
         (background.medium_merges.is_busy() || background.large_merges.is_busy()))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace lakevec
