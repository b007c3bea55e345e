#include "lakevec/table/upkeep/expire.h"

#include <algorithm>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/system.h"
#include "lakevec/io/counters.h"
#include "lakevec/table/commit/ownership.h"
#include "lakevec/table/compact/recovery.h"
#include "lakevec/table/schema/features.h"
#include "lakevec/table/upkeep/references.h"
#include "lakevec/table/version/lineage.h"

namespace lakevec {
namespace {

constexpr int64_t kUnbounded = std::numeric_limits<int32_t>::max();

struct Retention {
  int64_t min;
  int64_t max;
  int64_t millis;
  int64_t limit;  // On the snapshots that one run removes.
  bool dry_run = false;
  bool counts_bytes = false;  // That takes a request for each snapshot, so writes do without.
};

Retention RetentionOf(const Definition& definition) {
  const TableOptions& options = definition.options;
  // A default must not stand in for a retention that cannot be parsed.
  Require(options.write_error.empty(), "{}", options.write_error);
  return {.min = std::min(options.max_snapshots, options.min_snapshots),
          .max = options.max_snapshots,
          .millis = options.snapshot_retention_millis,
          .limit = options.snapshots_expired_at_once};
}

std::vector<std::string> ConsumerPaths(const Store& store) {
  std::vector<std::string> paths;
  for (const std::string& name : store.files().List(store.Path("consumer"))) {
    if (name.starts_with("consumer-")) paths.push_back(store.Path("consumer/" + name));
  }
  return paths;
}

// Whether the consumer has not advanced for consumer.expiration-time.
bool IsIdleConsumer(const Version& latest, const std::string& path) {
  const std::optional<int64_t> retention = latest.definition->options.consumer_retention_millis;
  const auto status = retention ? latest.store->files().Stat(path) : std::nullopt;
  return status && NowMillis() - status->modified_nanos / kNanosPerMilli > *retention;
}

int64_t FirstConsumedSnapshot(const Version& latest, const Retention& retention) {
  const Store& store = *latest.store;
  int64_t first = std::numeric_limits<int64_t>::max();
  for (const std::string& path : ConsumerPaths(store)) {
    if (retention.dry_run && IsIdleConsumer(latest, path)) continue;  // A real run has removed it.
    first = std::min(first, store.Read(path, DecodeConsumer));
  }
  return first;
}

// Returns the id of the first snapshot to keep. A snapshot's age counts from its successor's
// commit, since until then it was the latest, and a reader may have chosen it.
int64_t FirstRetained(const Version& latest, int64_t earliest, const Retention& retention) {
  const int64_t last = latest.snapshot_id();
  const int64_t bound = std::min(
      {last - retention.min + 1, earliest + retention.limit, LastSnapshotWithCommitIds(latest)});
  int64_t first = std::max(earliest, std::min(bound, last - retention.max + 1));
  const int64_t cutoff = NowMillis() - retention.millis;
  for (; first < bound; ++first) {
    CheckCancellation();
    const std::optional<Snapshot> successor = latest.store->snapshots().Find(first + 1);
    if (successor && successor->time_millis > cutoff) break;
  }
  return first > earliest ? std::min(first, FirstConsumedSnapshot(latest, retention)) : first;
}

// The files that must stay when the snapshots `first` to `last` go. A file lives for one unbroken
// span of snapshots, so one of theirs that any retained snapshot uses is also used by
// `first_retained`.
References Roots(const Version& latest, int64_t first, int64_t last, int64_t first_retained) {
  References roots(latest);
  roots.Add(latest.store->snapshots().Read(first_retained));
  roots.Add(latest.snapshot.value());
  roots.AddTagsAndBranches(first, last);
  return roots;
}

std::vector<std::string> FindUnused(const Store& store, const References& candidates,
                                    const References& roots) {
  std::vector<std::string> unused;
  for (const auto& [path, size] : candidates.files()) {
    if (!roots.files().contains(path) && store.Owns(path)) unused.push_back(path);
  }
  return unused;
}

void RemoveUnused(const WriteTurn& turn, std::span<const std::string> unused) {
  turn.CheckSameTable();  // The roots of another table would have protected nothing.
  ParallelIo(turn.table().store()->remote(), unused.size(), [&](size_t i) {
    CheckCancellation();
    turn.files().Remove(unused[i]);
  });
}

// Asks storage only for the sizes that `known` lacks. A missing file counts as empty.
int64_t TotalBytes(const Store& store, std::span<const std::string> paths,
                   const References& known) {
  std::atomic<int64_t> bytes = 0;
  ParallelIo(store.remote(), paths.size(), [&](size_t i) {
    CheckCancellation();
    const auto file = known.files().find(paths[i]);
    if (file != known.files().end() && file->second) {
      bytes += *file->second;
    } else if (const std::optional<FileStatus> status = store.files().Stat(paths[i])) {
      bytes += static_cast<int64_t>(status->size);
    }
  });
  return bytes;
}

std::vector<std::string> SnapshotPaths(const Store& store, int64_t first, int64_t end) {
  std::vector<std::string> paths;
  for (int64_t id = first; id < end; ++id)
    paths.push_back(store.Path(fmt::format("snapshot/snapshot-{}", id)));
  return paths;
}

ExpireResult ExpireSnapshots(Context& context, WriteTurn& turn, const Version& latest,
                             int64_t earliest, const Retention& retention) {
  const Store& store = *latest.store;
  const int64_t first = latest.snapshot ? FirstRetained(latest, earliest, retention) : 0;
  if (first <= earliest) return {};
  RefuseUnsupportedOptions(latest.definition->schema.options, Access::kExpire);

  // The files of a lost commit are named only by its own snapshot, so recover it before that
  // expires.
  const std::vector<Snapshot> snapshots = ReadSnapshots(store, earliest, first);
  if (!retention.dry_run && !FindLostCommits(*latest.store, snapshots).empty()) {
    RecoverLostCommits(context, turn, Lookback::kAll);
  }

  References expiring(latest);
  for (const Snapshot& snapshot : snapshots) {
    CheckCancellation();
    try {
      if (snapshot.id < first) expiring.Add(snapshot);
    } catch (const Error& error) {  // An expiry elsewhere got this far. The rest are orphans.
      if (error.code() != Errc::kNotFound) throw;
    }
  }
  References roots = Roots(latest, earliest, first - 1, first);
  ExpireResult result{.snapshots = first - earliest};
  if (retention.counts_bytes)
    result.bytes = TotalBytes(store, SnapshotPaths(store, earliest, first), expiring);
  if (!retention.dry_run) {
    // Snapshots go first, so that a crash leaves orphans, and never a snapshot with files missing.
    turn.CheckSameTable();
    turn.snapshots().Expire(earliest, first);
    Counters::Add(Counter::kExpiredSnapshots, result.snapshots);
    // Read again, to protect tags made while the snapshots still existed.
    roots.AddTagsAndBranches(earliest, first - 1);
  }
  const std::vector<std::string> unused = FindUnused(store, expiring, roots);
  result.files = std::ssize(unused);
  if (retention.counts_bytes) result.bytes += TotalBytes(store, unused, expiring);
  if (!retention.dry_run) RemoveUnused(turn, unused);
  return result;
}

// Adds the files of every retained snapshot, except those committed after this call begins.
void AddAllSnapshots(Context& context, const Version& latest, References& references) {
  const Store& store = *latest.store;
  int64_t added = 0;
  // Newest first, so that the snapshots that expire meanwhile are the last.
  for (int64_t id = store.snapshots().LatestId(); id > 0;) {
    context.Check();
    try {
      references.Add(store.snapshots().Read(id));
      added = id--;
    } catch (const Error& error) {
      if (error.code() != Errc::kNotFound) throw;
      const std::vector<int64_t> ids = store.snapshots().Ids();
      if (ids.empty() || ids.front() <= id) throw;  // It has not expired: a file is lost.
      id = added > 0 ? 0 : ids.back();
    }
  }
}

// Adds their number and size to `result`.
void RemoveOrphans(Context& context, const WriteTurn& turn, const Version& latest,
                   const ExpireRequest& request, ExpireResult& result) {
  const Store& store = *latest.store;
  const int64_t cutoff = NowMillis() - request.orphan_age_millis;
  if (!ListNumberedFiles(store.files(), store.Path("changelog"), "changelog-").empty()) {
    Fail(Errc::kUnsupported, "lakevec cannot remove orphans from a table with a changelog/ folder");
  }
  References references(latest);
  AddAllSnapshots(context, latest, references);
  references.AddTagsAndBranches();
  const std::vector<std::string> strays = FindStrays(latest, references);
  turn.CheckSameTable();
  std::atomic<int64_t> removed = 0;
  std::atomic<int64_t> bytes = 0;
  ParallelIo(store.remote(), strays.size(), [&](size_t i) {
    context.Check();
    if (!store.Owns(strays[i])) return;
    const std::optional<FileStatus> status = store.files().Stat(strays[i]);
    if (!status || status->is_folder || status->modified_nanos / 1'000'000 > cutoff) return;
    if (!request.dry_run) turn.files().Remove(strays[i]);
    ++removed;
    bytes += static_cast<int64_t>(status->size);
  });
  result.orphans += removed;
  result.files += removed;
  result.bytes += bytes;
}

// Returns an empty result if a concurrent expiry removed files that this one was reading. The other
// expiry then does the work.
ExpireResult ExpireUnlessOvertaken(Context& context, WriteTurn& turn, const Version& latest,
                                   int64_t earliest, const Retention& retention) try {
  return ExpireSnapshots(context, turn, latest, earliest, retention);
} catch (const Error& error) {
  if (error.code() != Errc::kNotFound) throw;
  const std::vector<int64_t> ids = latest.store->snapshots().Ids();
  if (ids.empty() || ids.front() <= earliest) throw;
  return {};
}

}  // namespace

int64_t ExpireOldSnapshots(Context& context, WriteTurn& turn, const Version& latest) {
  return ExpireUnlessOvertaken(context, turn, latest, latest.store->snapshots().EarliestId(),
                               RetentionOf(*latest.definition))
      .snapshots;
}

int64_t ExpireConsumers(const WriteTurn& turn, const Version& latest) {
  if (!latest.definition->options.consumer_retention_millis) return 0;
  int64_t expired = 0;
  for (const std::string& path : ConsumerPaths(*latest.store)) {
    if (!IsIdleConsumer(latest, path)) continue;
    turn.files().Remove(path);
    ++expired;
  }
  return expired;
}

ExpireResult Expire(Context& context, Table& table, const ExpireRequest& request) {
  if (request.retain_last.value_or(1) < 1 || request.older_than_millis.value_or(0) < 0 ||
      request.orphan_age_millis < 0) {
    Fail(Errc::kInvalidArgument,
         "at least one snapshot must be retained, and an age cannot be negative");
  }
  return WriteTurn::Run(context, table, [&](WriteTurn& turn) {
    // The turn's own Latest may store a schema, to adopt the table.
    const VersionPtr latest = request.dry_run ? table.Latest() : turn.Latest();
    if (request.dry_run && !latest->definition->owned() && !IsAdoptable(*latest))
      Fail(Errc::kUnsupported, "{}", DescribeNotOwned(*latest));
    RefuseUnsupportedOptions(latest->definition->schema.options, Access::kExpire);
    Retention retention = RetentionOf(*latest->definition);
    retention.limit = kUnbounded;
    retention.dry_run = request.dry_run;
    retention.counts_bytes = true;
    retention.millis = request.older_than_millis.value_or(retention.millis);
    if (request.retain_last) {
      retention.min = *request.retain_last;
      retention.max = request.older_than_millis ? kUnbounded : retention.min;
    }
    if (!request.dry_run) ExpireConsumers(turn, *latest);
    const std::vector<int64_t> ids = latest->store->snapshots().Ids();
    ExpireResult result =
        ExpireUnlessOvertaken(context, turn, *latest, ids.empty() ? 0 : ids.front(), retention);
    // The latest snapshot stays under any minimum.
    if (ids.size() > 1 && std::ssize(ids) <= retention.min) result.binding_minimum = retention.min;
    RemoveOrphans(context, turn, *latest, request, result);
    // Replaced segments hold deleted rows too. Whoever keeps only the latest snapshot has given up
    // the searches that still use them.
    if (!request.dry_run) {
      SideIndex& side = table.side();
      side.folder().Clean(side.Latest(*latest)->state, /*spare_readers=*/retention.max != 1);
    }
    return result;
  });
}

void ExpireUntagged(const WriteTurn& turn, const Version& latest, const Snapshot& tagged) {
  const int64_t earliest = latest.store->snapshots().EarliestId();
  if (tagged.id >= earliest) return;
  References candidates(latest);
  try {
    candidates.Add(tagged);
  } catch (const Error& error) {  // The tag was damaged. Its other files are now orphans.
    if (!IsDamage(error)) throw;
  }
  RemoveUnused(
      turn, FindUnused(*latest.store, candidates, Roots(latest, tagged.id, tagged.id, earliest)));
}

}  // namespace lakevec
