#include "lakevec/table/write/conflicts.h"

#include <algorithm>

#include "lakevec/table/read/scan.h"
#include "lakevec/table/version/lineage.h"
#include "lakevec/table/version/row_selection.h"

namespace lakevec {
namespace {

// The level-0 files that were committed after `base`, up to `now`. Empty if rows may also have
// changed in some other way, such as a restore or the recovery of a lost commit.
std::optional<std::vector<ManifestEntry>> FilesAppended(const Version& base, const Version& now) {
  Store& store = *now.store;
  const auto snapshots = ReadSnapshots(store, base.snapshot_id() + 1, now.snapshot_id());
  if (snapshots.empty() || snapshots.back() != now.snapshot ||
      std::ssize(snapshots) != now.snapshot_id() - base.snapshot_id())
    return std::nullopt;
  std::vector<ManifestEntry> files;
  const Snapshot* parent = base.snapshot ? &*base.snapshot : nullptr;
  for (const Snapshot& snapshot : snapshots) {
    if (parent != nullptr && !IsBuiltOn(store, snapshot, *parent)) return std::nullopt;
    const bool keeps_deletions =
        parent == nullptr || snapshot.index_manifest == parent->index_manifest;
    parent = &snapshot;
    if (snapshot.commit_kind == kCompactCommit && snapshot.by_lakevec() &&
        !snapshot.Text(kRecoveredProperty))
      continue;
    if (snapshot.commit_kind != kAppendCommit || !keeps_deletions) return std::nullopt;
    for (ManifestEntry& entry : ReadDelta(store, snapshot)) {
      if (entry.deleted || entry.file.level > 0) return std::nullopt;
      files.push_back(std::move(entry));
    }
  }
  return files;
}

// The bucket's files among `entries`, each as a run of its own.
LsmTree TreeOf(const Version& version, const BucketId& id, std::span<const ManifestEntry> entries) {
  LsmTree tree;
  for (const ManifestEntry& entry : entries) {
    if (entry.bucket != id) continue;
    const auto number = static_cast<uint32_t>(tree.parts.size());
    tree.parts.push_back({version.store->OpenDataFile(version.definition, id, entry.file)});
    tree.runs.push_back({0, number, number + 1});
  }
  return tree;
}

bool ShareAKey(Context& context, const LsmTree& appended, const LsmTree& other) {
  KeyLookup lookup(context, other.parts, other.runs);
  for (const Part& part : other.parts.empty() ? std::vector<Part>() : appended.parts) {
    context.Check();
    const auto keys = part.file->ReadKeys(context);
    for (size_t row = 0; row < keys->size(); ++row) {
      if (lookup.Find((*keys)[row])) return true;
    }
  }
  return false;
}

// The files of a write lack the keys that it found absent, so those are looked up again.
bool FindSameKeys(Context& context, const Version& now, const Version& base,
                  std::span<const Columns> batches) {
  return std::ranges::all_of(batches, [&](const Columns& keys) {
    return FindRows(context, now, keys).inputs == FindRows(context, base, keys).inputs;
  });
}

}  // namespace

bool ConflictsWith(Context& context, const Version& now, const Version& base,
                   const Dependence& dependence, std::span<const ManifestEntry> written) try {
  if (now.definition != base.definition) return true;
  if (now.snapshot == base.snapshot) return false;
  if (dependence.on_keys != nullptr && !FindSameKeys(context, now, base, *dependence.on_keys))
    return true;
  std::optional<Filter> filter;
  if (dependence.on_matches != nullptr)
    filter.emplace(*dependence.on_matches, now.definition->schema);

  auto buckets = now.buckets;
  buckets.insert(base.buckets.begin(), base.buckets.end());
  std::erase_if(buckets, [&](const auto& bucket) {
    const bool was_read = std::ranges::count(written, bucket.first, &ManifestEntry::bucket) > 0 ||
                          (filter && PartitionMayMatch(*bucket.second, *filter));
    return !was_read ||
           now.BucketOrEmpty(bucket.first)->SameContents(*base.BucketOrEmpty(bucket.first));
  });
  if (buckets.empty()) return false;

  const auto appended = FilesAppended(base, now);
  return !appended || std::ranges::any_of(buckets, [&](const auto& entry) {
    const auto& [id, bucket] = entry;
    const LsmTree rivals = TreeOf(now, id, *appended);
    if (rivals.parts.empty()) return false;
    return ShareAKey(context, rivals, TreeOf(now, id, written)) ||
           (filter &&
            ShareAKey(context, rivals, *bucket->reader().Select(context, &*filter)->tree()));
  });
} catch (const Error& error) {
  if (error.code() != Errc::kNotFound || !base.HasExpired()) throw;
  return true;
}

}  // namespace lakevec
