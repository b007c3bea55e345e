#include "lakevec/table/tags.h"

#include "lakevec/table/expire.h"

namespace lakevec {

int64_t CreateTag(Context& context, Table& table, const std::string& name,
                  std::optional<int64_t> snapshot) {
  return WriteTurn::Run(context, table, [&](const WriteTurn& turn) {
    const Store& store = *table.store();
    const std::string path = store.TagPath(name);
    const int64_t id =
        table.VersionAt({.snapshot = snapshot.value_or(table.Latest()->snapshot_id())})
            ->snapshot_id();
    // The bytes are copied, since other engines' snapshots have keys that lakevec does not keep.
    const Blob contents = store.files().Open(store.SnapshotPath(id))->ReadAll();
    turn.CheckSameTable();
    if (store.files().Stat(path) || !turn.files().CreateIfAbsent(path, contents.bytes)) {
      Fail(Errc::kAlreadyExists, "the tag '{}' exists; delete it first", name);
    }
    if (!store.files().Stat(store.SnapshotPath(id))) {
      turn.files().Remove(path);
      Fail(Errc::kNotFound, "snapshot {} expired while it was being tagged", id);
    }
    return id;
  });
}

void DeleteTag(Context& context, Table& table, const std::string& name) {
  WriteTurn::Run(context, table, [&](const WriteTurn& turn) {
    const Snapshot tagged = table.VersionAt({.tag = name})->snapshot.value();
    const auto latest = turn.Latest();
    const Store& store = *latest->store;
    turn.files().Remove(store.TagPath(name));
    turn.files().SyncFolder(store.Path("tag"));
    ExpireUntagged(turn, *latest, tagged);
  });
}

}  // namespace lakevec
