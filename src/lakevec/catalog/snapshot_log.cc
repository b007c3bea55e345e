#include "lakevec/catalog/snapshot_log.h"

namespace lakevec {

Snapshot SnapshotLog::Read(int64_t id) const {
  const std::string json = ReadJson(id);
  Snapshot snapshot = WithErrorContext(NameOf(id), [&] { return Snapshot::Decode(json); });
  if (snapshot.id == id) return snapshot;
  Fail(Errc::kCorrupt, "{} says that it is snapshot {}", NameOf(id), snapshot.id);
}

std::optional<Snapshot> SnapshotLog::Find(int64_t id) const try {
  return Read(id);
} catch (const Error& error) {
  if (error.code() != Errc::kNotFound) throw;
  return std::nullopt;
}

}  // namespace lakevec
