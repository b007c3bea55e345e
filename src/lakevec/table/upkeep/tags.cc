#include "lakevec/table/upkeep/tags.h"

#include "lakevec/base/system.h"
#include "lakevec/format/civil_time.h"
#include "lakevec/table/schema/features.h"
#include "lakevec/table/upkeep/expire.h"

namespace lakevec {
namespace {

// Empty if a rival has just deleted the tag.
std::optional<Snapshot> ReadTag(const Store& store, const std::string& name) try {
  return store.Read(store.Path("tag/tag-" + name), Snapshot::Decode);
} catch (const Error& error) {
  if (error.code() != Errc::kNotFound) throw;
  return std::nullopt;
}

}  // namespace

bool TryCreateTag(const WriteTurn& turn, const Version& latest, const std::string& name,
                  int64_t snapshot) {
  RefuseUnsupportedOptions(latest.definition->schema.options, Access::kTag);
  const Store& store = *latest.store;
  const std::string path = store.TagPath(name);
  const std::optional<int64_t> retention = latest.definition->options.tag_retention_millis;
  // The JSON is copied, since other engines' snapshots have keys that lakevec does not keep.
  std::string contents = store.snapshots().ReadJson(snapshot);
  if (retention) contents = EncodeTag(contents, {WallMillis(NowMillis()), *retention});
  turn.CheckSameTable();
  if (store.files().Stat(path) || !turn.files().CreateIfAbsent(path, contents)) return false;
  if (store.snapshots().Stat(snapshot)) return true;
  turn.files().Remove(path);
  Fail(Errc::kNotFound, "snapshot {} expired while it was being tagged", snapshot);
}

bool TryDeleteTag(const WriteTurn& turn, const Version& latest, const std::string& name) {
  RefuseUnsupportedOptions(latest.definition->schema.options, Access::kTag);
  const Store& store = *latest.store;
  const std::optional<Snapshot> tagged = ReadTag(store, name);
  if (!tagged) return false;
  turn.files().Remove(store.Path("tag/tag-" + name));
  turn.files().SyncFolder(store.Path("tag"));
  ExpireUntagged(turn, latest, *tagged);
  return true;
}

int64_t ExpireTags(const WriteTurn& turn, const Version& latest) {
  const int64_t now = WallMillis(NowMillis());
  int64_t expired = 0;
  for (const auto& [name, tag] : latest.store->ReadTags()) {
    CheckCancellation();
    if (tag->lifetime_error) throw Error(*tag->lifetime_error);
    const std::optional<TagLifetime>& lifetime = tag->lifetime;
    if (!lifetime || now - lifetime->created_wall_millis <= lifetime->retained_millis) continue;
    expired += TryDeleteTag(turn, latest, name) ? 1 : 0;
  }
  return expired;
}

int64_t CreateTag(Context& context, Table& table, const std::string& name,
                  std::optional<int64_t> snapshot) {
  return WriteTurn::Run(context, table, [&](WriteTurn& turn) {
    const VersionPtr latest = turn.Latest();
    const int64_t id =
        table.VersionAt({.snapshot = snapshot.value_or(latest->snapshot_id())})->snapshot_id();
    if (TryCreateTag(turn, *latest, name, id)) return id;
    Fail(Errc::kAlreadyExists, "the tag '{}' exists; delete it first", name);
  });
}

void DeleteTag(Context& context, Table& table, const std::string& name) {
  WriteTurn::Run(context, table, [&](WriteTurn& turn) {
    table.FindSnapshot({.tag = name});  // Throws the right error if there is no such tag.
    TryDeleteTag(turn, *turn.Latest(), name);
  });
}

}  // namespace lakevec
