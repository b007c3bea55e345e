#include "lakevec/table/upkeep/maintain.h"

#include <algorithm>
#include <thread>

#include "lakevec/base/system.h"
#include "lakevec/base/text.h"
#include "lakevec/table/commit/ownership.h"
#include "lakevec/table/compact/compactor.h"
#include "lakevec/table/side/side_changes.h"
#include "lakevec/table/upkeep/automatic_tags.h"

namespace lakevec {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using std::chrono::steady_clock;

// Another engine's overwrite can put files above level 0, where publishing does not look.
bool LacksPayloads(const Version& version) {
  return version.definition->index && std::ranges::any_of(version.buckets, [](const auto& bucket) {
           return bucket.second->coverage().CountUnindexedFiles() > 0;
         });
}

void CommitSnapshotToTag(Context& context, WriteTurn& turn) try {
  turn.Retry(context, [&](const VersionPtr& base) {
    return !AutomaticTagAwaitsSnapshot(*base) || TryCommit(context, turn, *base, {kAppendCommit})
               ? Attempt::kDone
               : Attempt::kLost;
  });
} catch (const Error& error) {
  // Bad options for tags stop nothing else. The upkeep reports them.
  if (error.code() != Errc::kInvalidArgument) throw;
}

void SleepUnlessCancelled(Context& context, milliseconds duration) {
  constexpr milliseconds kSlice(50);
  for (const auto end = steady_clock::now() + duration; steady_clock::now() < end;
       context.Check()) {
    std::this_thread::sleep_for(kSlice);
  }
}

// Decides when the next round is worth its cost, and how far back it looks for lost commits.
class RoundSchedule {
 public:
  std::optional<Lookback> NextRound(const Version& latest) const {
    const auto now = steady_clock::now();
    if (now >= next_full_round_) return Lookback::kAll;
    const bool changed = latest.snapshot != snapshot_ || latest.definition->schema.id != schema_id_;
    return changed || now >= next_round_ ? std::optional(Lookback::kRecent) : std::nullopt;
  }

  // `before` is the version that the round began with, so whatever landed since starts another.
  void NoteRound(const Version& before, Lookback lookback) {
    snapshot_ = before.snapshot;
    schema_id_ = before.definition->schema.id;
    next_round_ = steady_clock::now() + seconds(before.store->remote() ? 60 : 5);
    if (lookback == Lookback::kAll) next_full_round_ = steady_clock::now() + seconds(600);
  }

 private:
  std::optional<Snapshot> snapshot_;
  int64_t schema_id_ = 0;
  steady_clock::time_point next_round_;
  steady_clock::time_point next_full_round_;
};

}  // namespace

std::string Maintenance::Summary() const {
  std::vector<std::string> parts;
  for (const auto& [verb, count, noun] : {std::tuple{"put back", recovered_commits, "lost commit"},
                                          {"published", published_files, "file"},
                                          {"built", built_payloads, "payload"},
                                          {"made", upkeep.created_tags, "tag"},
                                          {"expired", upkeep.expired_tags, "tag"},
                                          {"expired", upkeep.expired_partitions, "partition"},
                                          {"expired", upkeep.expired_consumers, "consumer"},
                                          {"expired", upkeep.expired_snapshots, "snapshot"}}) {
    if (count > 0) parts.push_back(fmt::format("{} {}", verb, Count(count, noun)));
  }
  return Join(parts);
}

Maintenance Maintain(Context& context, Table& table, Lookback lookback) {
  const auto refresh = [&] {
    return RefreshSideIndex(context, [&] { return table.Latest(); }, table.side()).segments;
  };
  const VersionPtr start = table.Latest();
  if (!table.pinned() && !start->definition->owned() && !IsAdoptable(*start)) {
    if (table.side().Latest(*start)->columns().empty()) {
      context.Warn("nothing was done, since " + DescribeNotOwned(*start));
    }
    const int64_t built = refresh();
    return {.snapshot_id = table.Latest()->snapshot_id(), .built_payloads = built};
  }
  return WriteTurn::Run(context, table, [&](WriteTurn& turn) {
    Maintenance result{.recovered_commits = RecoverLostCommits(context, turn, lookback)};
    Compactor compactor(turn, LacksPayloads(*turn.Latest()) ? Effort::kRepair : Effort::kMerge);
    compactor.Run(context);
    compactor.ReleaseMemory();
    result.published_files = compactor.totals().published_files;
    result.built_payloads = compactor.totals().payloads;
    CommitSnapshotToTag(context, turn);
    result.upkeep = KeepUp(context, turn, /*last_millis=*/0);
    result.built_payloads += refresh();
    result.snapshot_id = table.Latest()->snapshot_id();
    return result;
  });
}

void MaintainContinuously(Context& context, Table& table,
                          const std::function<void(const Maintenance&)>& report) try {
  constexpr milliseconds kLongestPause(10'000);
  const milliseconds poll(table.store()->remote() || table.store()->server() ? 1000 : 100);
  RoundSchedule schedule;
  for (milliseconds pause = poll;; SleepUnlessCancelled(context, pause)) {
    std::optional<Maintenance> round;
    try {
      const VersionPtr latest = table.Latest();
      if (const std::optional<Lookback> lookback = schedule.NextRound(*latest)) {
        round = Maintain(context, table, *lookback);
        schedule.NoteRound(*latest, *lookback);
      }
      pause = poll;
    } catch (...) {
      context.Check();
      context.Warn(CurrentError().what());
      round.emplace();
      pause = std::min(2 * pause, kLongestPause);
    }
    if (round) report(*round);
  }
} catch (const Error& error) {
  if (error.code() != Errc::kCancelled) throw;
}

}  // namespace lakevec
