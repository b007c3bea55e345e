#include "lakevec/table/upkeep/damage.h"

#include <algorithm>

#include "lakevec/base/parallel_io.h"
#include "lakevec/table/upkeep/references.h"

namespace lakevec {
namespace {

int64_t NewestListedId(const Store& store) {
  const std::vector<int64_t> ids = store.snapshots().Ids();
  return ids.empty() ? 0 : ids.back();
}

int64_t NewestTaggedId(const Store& store) try {
  int64_t newest = 0;
  for (const auto& [name, tag] : store.ReadTags()) newest = std::max(newest, tag->snapshot.id);
  return newest;
} catch (const Error& error) {
  if (!IsDamage(error)) throw;
  return 0;  // Expiry removes nothing while a tag is unreadable, so no id can do harm.
}

}  // namespace

void CheckFilesAreWhole(const Version& version) {
  if (!version.snapshot) return;
  Snapshot snapshot = *version.snapshot;
  snapshot.changelog_manifest_list.reset();
  References references(version);
  references.Add(snapshot);
  const std::vector files(references.files().begin(), references.files().end());
  ParallelIo(version.store->remote(), files.size(), [&](size_t i) {
    CheckCancellation();
    CheckFileIsWhole(version.store->files(), files[i].first, files[i].second);
  });
}

std::optional<Error> FindDamageOfLatest(Context& context, Table& table, bool checks_every_file) {
  const Store& store = *table.store();
  for (;; context.Check()) {
    const int64_t tagged = NewestTaggedId(store);
    const int64_t newest = NewestListedId(store);
    try {
      const VersionPtr latest = table.Latest();
      if (checks_every_file) CheckFilesAreWhole(*latest);
      if (tagged <= latest->snapshot_id()) return std::nullopt;
      return Error(Errc::kCorrupt, store.snapshots().NameOf(tagged) + " is missing");
    } catch (const Error& error) {
      if (!IsDamage(error)) throw;
      // Otherwise the files may only have expired meanwhile.
      if (NewestListedId(store) == newest) return error;
    }
  }
}

int64_t FirstUnusedSnapshotId(const Store& store) {
  return 1 + std::max({NewestListedId(store), NewestTaggedId(store),
                       store.snapshots().HintedLatestId()});
}

std::string SetSnapshotsAside(const WriteTurn& turn, int64_t first_retained) {
  const Store& store = *turn.table().store();
  std::string folder = store.Path("lakevec-removed-snapshots");
  std::vector<int64_t> ids = store.snapshots().Ids();
  std::erase_if(ids, [&](int64_t id) { return id >= first_retained; });
  if (ids.empty()) return folder;
  ParallelIo(store.remote(), ids.size(), [&](size_t i) {
    turn.files().Copy(store.snapshots().NameOf(ids[i]),
                      fmt::format("{}/snapshot-{}", folder, ids[i]));
  });
  turn.files().SyncFolder(folder);
  turn.snapshots().Expire(ids.front(), ids.back() + 1);
  return folder;
}

}  // namespace lakevec
