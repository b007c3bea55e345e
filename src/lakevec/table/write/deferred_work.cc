#include "lakevec/table/write/deferred_work.h"

#include <algorithm>
#include <set>
#include <thread>

#include "lakevec/table/side/side_changes.h"

namespace lakevec {
namespace {

// A longer merge of a pile would let the writes use up the free levels.
MergeScope PileMerges(const Definition& definition) {
  constexpr size_t kTimesThoseOfWrite = 32;
  const auto of_write = static_cast<size_t>(definition.options.write_merge_size);
  return {.most_size = std::min(of_write, SIZE_MAX / kTimesThoseOfWrite) * kTimesThoseOfWrite,
          .only_piles = true};
}

constexpr size_t kRowsIndexedByWrite = 16 << 10;
constexpr size_t kRowsIndexedByFirstWrite = 1 << 20;

// With this share of a bucket's levels left free, a due merge waits no longer.
constexpr double kFreeShareToMergeNow = 0.5;
// With this share left, writes slow down. Once none is free, a write must merge for itself.
constexpr double kFreeShareOfBackPressure = 0.25;

// A far longer one would overflow the clock.
constexpr int64_t kLongestMergeDelayMillis = 86'400'000;

double FreeShareOfLevels(const Bucket& bucket) {
  const double free = bucket.runs()[bucket.upper_runs() - 1].level - 1;
  return free / bucket.runs().front().level;
}

void RefreshInBackground(Context& context, Table& table) {
  table.background().side_index.Request(context.pool(), context.memory(), [&table](Context& own) {
    RunAtLowPriority(own, [&](Context& low) {
      RefreshSideIndex(low, [&] { return table.Latest(); }, table.side());
    });
  });
}

enum class MergeOutcome { kNoneDue, kCommitted, kInputsTaken };

// The merge runs beside the writes, and takes their locks only to commit.
MergeOutcome MergeOnce(Context& context, Table& table, MergeScope scope) {
  return WriteTurn::RunUnlocked(table, [&](WriteTurn& turn) {
    Compactor compactor(turn, Effort::kMerge, scope);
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
    if (!was_due) return MergeOutcome::kNoneDue;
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
    return compactor.committed().empty() ? MergeOutcome::kInputsTaken : MergeOutcome::kCommitted;
  });
}

void MergePilesInBackground(Context& context, Table& table) {
  table.background().pile_merges.Request(context.pool(), context.memory(), [&table](Context& own) {
    while (MergeOnce(own, table, PileMerges(*table.Latest()->definition)) !=
           MergeOutcome::kNoneDue) {
    }
  });
}

// A merge that is waiting already keeps its time, unless there is no `delay`.
void MergeInBackground(Context& context, Table& table, std::chrono::milliseconds delay) {
  Table::Background& background = table.background();
  const bool is_waiting =
      background.is_merge_waiting.exchange(true) && background.due_merges.is_busy();
  if (is_waiting && delay.count() > 0) return;
  const auto step = [&table](Context& own) {
    table.background().is_merge_waiting = false;
    while (MergeOnce(own, table, {}) == MergeOutcome::kInputsTaken) {
    }
  };
  background.due_merges.Request(context.pool(), context.memory(), step, delay);
}

}  // namespace

MergeScope MergesOfWrite(Context& context, Table& table, const Version& base,
                         std::span<const ManifestEntry> written) {
  // Only deletion vectors can carry a merge over the writes that overtake it.
  if (!base.definition->unique_above_level0) return {};
  std::set<BucketId> buckets;
  for (const ManifestEntry& entry : written) buckets.insert(entry.bucket);
  const auto is_due = [&](const BucketId& id) {
    return IsMergeDue(context, *base.BucketOrEmpty(id), {});
  };
  if (!table.background().has_written && std::ranges::any_of(buckets, is_due)) return {};
  return {.most_size = static_cast<size_t>(base.definition->options.write_merge_size) /
                       std::max<size_t>(buckets.size(), 1),
          .avoids_training = base.definition->index.has_value()};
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
  for (BackgroundTask* task : {&background.pile_merges, &background.due_merges}) {
    if (const std::optional<Error> failure = task->TakeFailure())
      context.Warn(
          fmt::format("a merge in the background failed, and lost no rows: {}", failure->what()));
  }
  if (const std::optional<Error> failure = background.side_index.TakeFailure())
    context.Warn(fmt::format("the side index was not brought up to date: {}", failure->what()));

  const Definition* definition = nullptr;  // Set if a merge is due.
  bool has_pile = false;
  double free_share = 1;
  for (const auto& bucket : compactor.committed()) {
    if (!IsMergeDue(context, *bucket, {})) continue;
    definition = bucket->definition().get();
    has_pile |= IsMergeDue(context, *bucket, PileMerges(*definition));
    free_share = std::min(free_share, FreeShareOfLevels(*bucket));
  }
  if (definition == nullptr) return false;
  if (has_pile) MergePilesInBackground(context, table);
  // Levels that a pile holds are about to be free again.
  const bool is_urgent = !has_pile && free_share <= kFreeShareToMergeNow;
  const int64_t delay = is_urgent ? 0 : definition->options.merge_delay_millis;
  MergeInBackground(context, table,
                    std::chrono::milliseconds(std::min(delay, kLongestMergeDelayMillis)));
  return free_share <= kFreeShareOfBackPressure;
}

void AwaitMerges(Table& table, std::chrono::steady_clock::duration duration) {
  constexpr std::chrono::milliseconds kLongestDelay(500);
  const auto end =
      std::chrono::steady_clock::now() + std::min<decltype(duration)>(2 * duration, kLongestDelay);
  Table::Background& background = table.background();
  const auto is_merging = [&] {
    return background.pile_merges.is_busy() ||
           (background.due_merges.is_busy() && !background.is_merge_waiting);
  };
  while (std::chrono::steady_clock::now() < end && is_merging())
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace lakevec
