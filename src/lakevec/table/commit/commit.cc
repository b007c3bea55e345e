#include "lakevec/table/commit/commit.h"

#include <algorithm>
#include <set>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/system.h"
#include "lakevec/columns/column_range.h"
#include "lakevec/format/binary_row.h"
#include "lakevec/io/counters.h"
#include "lakevec/table/commit/server_requests.h"
#include "lakevec/table/version/lineage.h"

namespace lakevec {
namespace {

// The commit identifier that Java's batch jobs use.
constexpr int64_t kBatchIdentifier = std::numeric_limits<int64_t>::max();
constexpr size_t kEntriesPerManifest = 50'000;

// Appends the entries of `a` whose file `b` lacks at that level, with their flag set to `deleted`.
void AddMissing(const Bucket& a, const Bucket& b, bool deleted, std::vector<ManifestEntry>& out) {
  std::set<std::pair<std::string_view, int32_t>> present;
  for (const ManifestEntry& entry : b.files()) present.emplace(entry.file.name, entry.file.level);
  for (const ManifestEntry& entry : a.files()) {
    if (!present.contains({entry.file.name, entry.file.level})) {
      out.emplace_back(entry).deleted = deleted;
    }
  }
}

// Deletions come first: otherwise Java's expiry would remove a file that only changed its level.
std::vector<ManifestEntry> Delta(const Version& base, const Commit& commit) {
  std::vector<ManifestEntry> entries;
  for (const auto& [id, bucket] : commit.buckets) {
    AddMissing(*base.BucketOrEmpty(id), *bucket, true, entries);
  }
  for (const auto& [id, bucket] : commit.buckets) {
    AddMissing(*bucket, *base.BucketOrEmpty(id), false, entries);
  }
  return entries;
}

ManifestMeta Summarize(const Definition& definition, std::span<const ManifestEntry> entries) {
  ManifestMeta meta;
  const std::vector<DataType>& types = definition.partition.types;
  std::vector<ColumnRange> partitions(types.size());
  for (const ManifestEntry& entry : entries) {
    ++(entry.deleted ? meta.deleted_files : meta.added_files);
    meta.schema_id = std::max(meta.schema_id, entry.file.schema_id);
    const int32_t bucket = entry.bucket.bucket;
    const int32_t level = entry.file.level;
    meta.min_bucket = std::min(meta.min_bucket.value_or(bucket), bucket);
    meta.max_bucket = std::max(meta.max_bucket.value_or(bucket), bucket);
    meta.min_level = std::min(meta.min_level.value_or(level), level);
    meta.max_level = std::max(meta.max_level.value_or(level), level);
    const std::vector<Datum> values = DecodeRow(types, entry.bucket.partition);
    for (size_t i = 0; i < values.size(); ++i) partitions[i].Add(values[i]);
  }
  meta.partition_stats = ColumnRange::Encode(partitions, types, std::string::npos);
  return meta;
}

// Writes the manifests and manifest lists of a new snapshot, and builds the snapshot itself.
class MetadataWriter {
 public:
  MetadataWriter(const Version& base, FileSystem& files) : base_(base), files_(files) {}

  NewFiles& files() { return files_; }

  Snapshot Write(Context& context, const Commit& commit, const WriteTurn& turn) {
    const std::vector<ManifestEntry> delta = Delta(base_, commit);
    const Snapshot previous = base_.snapshot.value_or(Snapshot{.next_row_id = 0});
    Snapshot next{.id = commit.afresh_as.value_or(previous.id + 1),
                  .uuid = RandomUuid(),
                  .schema_id = base_.definition->schema.id,
                  .index_manifest = previous.index_manifest,
                  .commit_user = turn.commit_user(),
                  .commit_identifier = kBatchIdentifier,
                  .commit_kind = std::string(commit.kind),
                  .watermark = previous.watermark,
                  .next_row_id = previous.next_row_id,
                  .properties = commit.properties};
    if (base_.snapshot) next.properties[kParentProperty] = previous.identity();
    turn.table()
        .commit_log()
        .Advance(context, base_, commit.writes, files_)
        .Encode(next.properties);
    next.properties.merge(EncodeOperations(turn.operations()));
    if (next.schema_id == previous.schema_id) next.statistics = previous.statistics;
    for (const ManifestEntry& entry : delta) {
      next.delta_record_count += entry.deleted ? -entry.file.rows : entry.file.rows;
    }
    next.total_record_count = previous.total_record_count + next.delta_record_count;
    std::tie(next.base_manifest_list, next.base_manifest_list_size) =
        WriteFile("manifest-list-", EncodeManifestList(BaseManifests()));
    std::tie(next.delta_manifest_list, next.delta_manifest_list_size) =
        WriteFile("manifest-list-", EncodeManifestList(WriteManifests(delta)));
    if (!commit.changelog.empty()) {
      std::tie(next.changelog_manifest_list, next.changelog_manifest_list_size) =
          WriteFile("manifest-list-", EncodeManifestList(WriteManifests(commit.changelog)));
      int64_t rows = 0;
      for (const ManifestEntry& entry : commit.changelog) rows += entry.file.rows;
      next.changelog_record_count = rows;
    }
    const auto index_changed = [&](const auto& change) {
      return change.second->index_files() != base_.BucketOrEmpty(change.first)->index_files();
    };
    std::optional<int64_t> index_size = previous.Number(kIndexManifestSizeProperty);
    if (std::ranges::any_of(commit.buckets, index_changed)) {
      std::tie(next.index_manifest, index_size) = WriteIndexManifest(commit);
    }
    if (index_size) next.properties[kIndexManifestSizeProperty] = std::to_string(*index_size);
    ParallelIo(base_.store->remote(), queued_.size(),
               [&](size_t i) { files_.Write(queued_[i].first, queued_[i].second); });
    next.time_millis = std::max(NowMillis(), previous.time_millis);  // Time travel searches by it.
    return next;
  }

 private:
  std::pair<std::string, int64_t> WriteFile(std::string_view prefix, const std::string& contents) {
    std::string name = files_.Name(prefix);
    queued_.emplace_back(base_.store->ManifestPath(name), contents);
    return {std::move(name), std::ssize(contents)};
  }

  std::vector<ManifestMeta> WriteManifests(std::span<const ManifestEntry> entries) {
    std::vector<ManifestMeta> manifests;
    while (!entries.empty()) {
      const auto some = entries.first(std::min(entries.size(), kEntriesPerManifest));
      ManifestMeta& meta = manifests.emplace_back(Summarize(*base_.definition, some));
      std::tie(meta.name, meta.size) = WriteFile("manifest-", EncodeManifest(some));
      entries = entries.subspan(some.size());
    }
    return manifests;
  }

  // Returns the previous snapshot's manifests. Once too many are small, it merges them into new
  // manifests of only the live entries.
  std::vector<ManifestMeta> BaseManifests() {
    std::vector<ManifestMeta> manifests;
    for (const auto& manifest : base_.manifests) manifests.push_back(manifest->meta);
    const auto small = std::ranges::count_if(base_.manifests, [](const auto& manifest) {
      return manifest->entries.size() < kEntriesPerManifest;
    });
    if (small < base_.definition->options.manifests_to_merge) {
      return manifests;
    }
    std::vector<ManifestEntry> live;
    for (const auto& [id, bucket] : base_.buckets) {
      live.insert(live.end(), bucket->files().begin(), bucket->files().end());
    }
    return WriteManifests(live);
  }

  std::pair<std::string, int64_t> WriteIndexManifest(const Commit& commit) {
    auto buckets = commit.buckets;
    buckets.insert(base_.buckets.begin(), base_.buckets.end());
    std::vector<IndexEntry> entries;
    for (const auto& [id, bucket] : buckets) {
      for (const IndexFileMeta& file : bucket->index_files()) entries.push_back({id, file});
    }
    return WriteFile("index-manifest-", EncodeIndexManifest(entries));
  }

  const Version& base_;
  NewFiles files_;
  std::vector<std::pair<std::string, std::string>> queued_;  // Paths and contents.
};

// Creating a snapshot file succeeds also if a rival used that id and it has since expired. That is
// possible only once `base` has expired. The commit is then valid only if `snapshot` is the latest
// or the next one is built on it; otherwise it is withdrawn.
void CheckSnapshotIdNotReused(const WriteTurn& turn, const Version& base,
                              const Snapshot& snapshot) {
  Store& store = *base.store;
  if (!store.snapshots().MayReuseIds() || !base.HasExpired()) return;
  const std::vector<int64_t> ids = store.snapshots().Ids();
  if (!ids.empty() && ids.back() == snapshot.id &&
      store.snapshots().HintedLatestId() <= snapshot.id)
    return;
  const std::optional<Snapshot> next = store.snapshots().Find(snapshot.id + 1);
  if (next && IsBuiltOn(store, *next, snapshot)) return;
  // Withdrawing is safe even if the snapshot was valid, since it would be the next to expire.
  turn.CheckSameTable();
  turn.snapshots().Withdraw(snapshot.id);
  Fail(Errc::kConflict, "the snapshots around it expired meanwhile");
}

}  // namespace

std::optional<Snapshot> TryCommit(Context& context, const WriteTurn& turn, const Version& base,
                                  const Commit& commit) {
  const Store& store = *base.store;
  if (store.snapshots().Stat(commit.afresh_as.value_or(base.snapshot_id() + 1)))
    return std::nullopt;

  MetadataWriter metadata(base, turn.files());
  Snapshot snapshot = metadata.Write(context, commit, turn);
  std::vector<NewFiles*> named = commit.new_files;
  named.push_back(&metadata.files());
  std::set<std::string> folders;
  for (NewFiles* some : named) {
    some->Sync();
    some->AddFolders(folders);
  }
  for (const std::string& folder : folders) turn.files().SyncFolder(folder);
  bool expired = false;
  bool altered = false;
  ParallelIo(store.remote(), {[&] { expired = !commit.afresh_as && base.HasExpired(); },
                              [&] { altered = store.HasSchemaAfter(snapshot.schema_id); },
                              [&] { turn.CheckSameTable(); }});
  if (expired || altered) return std::nullopt;

  const auto details = store.server() ? DescribeCommit(base, Delta(base, commit)) : CommitDetails();
  context.Check();
  Context finishing = context.WithGrace();
  const Context::Scope scope(&finishing);
  const auto keep = [&] { std::ranges::for_each(named, &NewFiles::Keep); };
  try {
    if (!turn.snapshots().TryAppend(snapshot, details)) return std::nullopt;
    keep();
    if (!commit.afresh_as) CheckSnapshotIdNotReused(turn, base, snapshot);
  } catch (const NoAtomicCreate&) {
    throw;  // Nothing was attempted.
  } catch (const CommitRefused&) {
    throw;
  } catch (...) {
    keep();
    Fail(Errc::kOutcomeUnknown, "snapshot {} may or may not be committed: {}", snapshot.id,
         CurrentError().what());
  }
  turn.snapshots().HintLatest(snapshot.id);
  Counters::Add(Counter::kSnapshots);
  return snapshot;
}

const Snapshot* CommittedSnapshots::FindIn(const Version& version) const {
  const auto found = std::ranges::find_if(
      snapshots_, [&](const Snapshot& snapshot) { return DescendsFrom(version, snapshot); });
  return found == snapshots_.end() ? nullptr : &*found;
}

Attempt Seal(Context& context, const WriteTurn& turn, const Version& base) {
  if (!turn.snapshots().MayBeOverwritten(base.snapshot_id())) {
    return base.HasExpired() ? Attempt::kLost : Attempt::kDone;
  }
  return TryCommit(context, turn, base, {kCompactCommit}) ? Attempt::kDone : Attempt::kLost;
}

void FinishCommitted(Context& context, std::string_view doubt,
                     const std::function<void(Context&)>& finish) try {
  Context finishing = context.WithGrace();
  const Context::Scope scope(&finishing);
  finish(finishing);
} catch (...) {
  Fail(Errc::kOutcomeUnknown, "{}: {}", doubt, CurrentError().what());
}

int64_t CommitAndSeal(Context& context, WriteTurn& turn, const CommitAttempt& attempt) {
  CommittedSnapshots committed;
  const auto try_commit = [&](Context& current, const VersionPtr& base) {
    const std::optional<Snapshot> snapshot = attempt(current, base);
    if (snapshot) committed.Add(*snapshot);
    return snapshot.has_value();
  };
  turn.Retry(context, [&](const VersionPtr& base) {
    return try_commit(context, base) ? Attempt::kDone : Attempt::kLost;
  });
  int64_t id = 0;
  FinishCommitted(context, "the change was committed, but not confirmed", [&](Context& finishing) {
    turn.Retry(finishing, [&](const VersionPtr& base) {
      const Snapshot* ours = committed.FindIn(*base);
      if (ours == nullptr) return try_commit(finishing, base) ? Attempt::kAdvanced : Attempt::kLost;
      id = ours->id;
      return base->snapshot_id() > id ? Attempt::kDone : Seal(finishing, turn, *base);
    });
  });
  return id;
}

}  // namespace lakevec
