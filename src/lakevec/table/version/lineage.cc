#include "lakevec/table/version/lineage.h"

#include <algorithm>
#include <set>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/text.h"

namespace lakevec {
namespace {

// Calls visit(snapshot) from `newest` back, until it returns false or a snapshot has expired.
void WalkBack(const Store& store, const Snapshot& newest,
              const std::function<bool(const Snapshot&)>& visit) {
  constexpr int64_t kLongestStride = 64;
  if (!visit(newest)) return;
  for (int64_t last = newest.id - 1, stride = 2; last > 0;
       last -= stride, stride = std::min(4 * stride, kLongestStride)) {
    const std::vector<Snapshot> some = ReadSnapshots(store, last - stride + 1, last);
    if (!std::all_of(some.rbegin(), some.rend(), visit) || std::ssize(some) < stride) return;
  }
}

std::set<std::string> ManifestNames(const Store& store, const std::string& list) {
  std::set<std::string> names;
  for (ManifestMeta& meta : store.Read(store.ManifestPath(list), DecodeManifestList)) {
    names.insert(std::move(meta.name));
  }
  return names;
}

std::set<std::pair<std::string, int32_t>> LiveFiles(const Manifests& manifests) {
  std::set<std::pair<std::string, int32_t>> files;
  for (const ManifestEntry* entry : LiveEntries(manifests)) {
    files.emplace(entry->file.name, entry->file.level);
  }
  return files;
}

// Returns test(), or false if `snapshot` expires meanwhile and `test` finds its files gone.
bool HoldsWhileRetained(const Store& store, const Snapshot& snapshot,
                        const std::function<bool()>& test) try {
  return test();
} catch (const Error& error) {
  if (error.code() != Errc::kNotFound || store.snapshots().Find(snapshot.id)) throw;
  return false;
}

}  // namespace

std::vector<Snapshot> ReadSnapshots(const Store& store, int64_t first, int64_t last) {
  first = std::max<int64_t>(first, 1);
  std::vector<std::optional<Snapshot>> found(std::max<int64_t>(last - first + 1, 0));
  ParallelIo(store.remote(), found.size(), [&](size_t i) {
    CheckCancellation();
    found[i] = store.snapshots().Find(first + static_cast<int64_t>(i));
  });
  std::vector<Snapshot> snapshots;
  for (std::optional<Snapshot>& snapshot : found) {
    if (snapshot) snapshots.push_back(std::move(*snapshot));
  }
  return snapshots;
}

std::vector<ManifestEntry> ReadDelta(Store& store, const Snapshot& snapshot) {
  std::vector<ManifestEntry> entries;
  for (const auto& manifest :
       store.ReadManifestList(snapshot.delta_manifest_list, snapshot.delta_manifest_list_size)) {
    entries.insert(entries.end(), manifest->entries.begin(), manifest->entries.end());
  }
  return entries;
}

bool IsBuiltOn(Store& store, const Snapshot& child, const Snapshot& parent) {
  if (const std::optional<std::string> recorded = child.Text(kParentProperty)) {
    // The child's writer may have seen the parent without its uuid: see IsSameCommit.
    return *recorded == parent.identity() || *recorded == parent.delta_manifest_list;
  }
  // Other engines record no parent, but they inherit its manifests unless they merge them.
  const std::set<std::string> delta = ManifestNames(store, parent.delta_manifest_list);
  if (!delta.empty() &&
      std::ranges::includes(ManifestNames(store, child.base_manifest_list), delta)) {
    return true;
  }
  return LiveFiles(
             store.ReadManifestList(child.base_manifest_list, child.base_manifest_list_size)) ==
         LiveFiles(store.ReadManifests(parent));
}

bool DescendsFrom(const Version& version, const Snapshot& snapshot) {
  if (version.snapshot_id() <= snapshot.id)
    return version.snapshot && version.snapshot->IsSameCommit(snapshot);
  const std::optional<Snapshot> child = version.snapshot_id() == snapshot.id + 1
                                            ? version.snapshot
                                            : version.store->snapshots().Find(snapshot.id + 1);
  return !child || !HoldsWhileRetained(*version.store, snapshot, [&] {
    return !IsBuiltOn(*version.store, *child, snapshot);
  });
}

std::vector<Snapshot> FindLostCommits(Store& store, std::span<const Snapshot> snapshots) {
  std::vector<uint8_t> is_lost(snapshots.size());
  ParallelIo(store.remote(), snapshots.size(), [&](size_t i) {
    const Snapshot& snapshot = snapshots[i];
    if (snapshot.by_lakevec() || i + 1 == snapshots.size()) return;
    if (snapshots[i + 1].id != snapshot.id + 1) return;
    CheckCancellation();
    is_lost[i] = HoldsWhileRetained(store, snapshot,
                                    [&] { return !IsBuiltOn(store, snapshots[i + 1], snapshot); });
  });
  std::vector<Snapshot> lost;
  for (size_t i = 0; i < snapshots.size(); ++i) {
    if (is_lost[i] != 0) lost.push_back(snapshots[i]);
  }
  for (const Snapshot& later : snapshots) {
    for (const std::string& id : SplitText(later.Text(kRecoveredProperty).value_or(""), ',')) {
      std::erase_if(lost, [&](const Snapshot& snapshot) { return ParseInt(id) == snapshot.id; });
    }
  }
  return lost;
}

std::optional<Snapshot> FindLastOwnSnapshot(const Version& version) {
  std::optional<Snapshot> own;
  if (!version.snapshot) return own;
  WalkBack(*version.store, *version.snapshot, [&](const Snapshot& snapshot) {
    if (snapshot.by_lakevec()) own = snapshot;
    return !own;
  });
  return own;
}

bool IsForeignCompaction(Store& store, const Snapshot& snapshot) {
  // A COMPACT commit that only merges manifests has an empty delta, and does not count.
  return !snapshot.by_lakevec() && snapshot.commit_kind == kCompactCommit &&
         HoldsWhileRetained(store, snapshot, [&] {
           return !ManifestNames(store, snapshot.delta_manifest_list).empty();
         });
}

std::optional<Snapshot> FindRivalCompaction(const Version& version, int64_t after) {
  Store& store = *version.store;
  std::optional<Snapshot> first;
  if (!version.snapshot) return first;
  WalkBack(store, *version.snapshot, [&](const Snapshot& snapshot) {
    if (snapshot.id <= after || snapshot.by_lakevec()) return false;
    if (!IsForeignCompaction(store, snapshot)) return true;
    if (!Definition(store.ReadSchema(snapshot.schema_id)).owned()) return false;
    first = snapshot;
    return true;
  });
  return first;
}

Version InCommitOrder(Version version) {
  std::map<std::string, int64_t> commits;  // For each file, the snapshot that added it, or 0.
  int64_t rows = 0;
  for (const ManifestEntry& entry : version.Level0Files()) {
    commits[entry.file.name] = 0;
    rows += entry.file.rows;
  }
  // If the last commit added all level-0 rows, their files are already in order.
  if (commits.size() < 2 || rows == version.snapshot->delta_record_count) return version;

  size_t missing = commits.size();
  WalkBack(*version.store, *version.snapshot, [&](const Snapshot& snapshot) {
    if (snapshot.commit_kind == kCompactCommit) return true;
    return HoldsWhileRetained(*version.store, snapshot, [&] {
      for (const ManifestEntry& entry : ReadDelta(*version.store, snapshot)) {
        const auto found = commits.find(entry.file.name);
        if (found == commits.end() || std::exchange(found->second, snapshot.id) != 0) continue;
        --missing;
      }
      return missing > 0;
    });
  });
  // If the snapshot that added some file has expired, keep the order of the manifests.
  if (missing > 0) return version;

  for (auto& [id, bucket] : version.buckets) {
    const auto commit_of = [&](const ManifestEntry& entry) { return commits.at(entry.file.name); };
    if (std::ranges::is_sorted(bucket->level0_files(), {}, commit_of)) continue;
    std::vector<ManifestEntry> files = bucket->files();
    std::ranges::stable_sort(std::span(files).last(bucket->level0_files().size()), {}, commit_of);
    bucket = bucket->With(std::move(files), bucket->index_files());
  }
  return version;
}

}  // namespace lakevec
