#include "lakevec/table/commit/server_requests.h"

#include <algorithm>

#include "lakevec/catalog/rest_table.h"
#include "lakevec/catalog/schema_changes.h"
#include "lakevec/format/binary_row.h"

namespace lakevec {
namespace {

Properties NamedPartitionValues(const Definition& definition, const std::string& partition) {
  const std::vector<Datum> values = DecodeRow(definition.partition.types, partition);
  Properties named;
  for (size_t i = 0; i < values.size(); ++i) {
    const Field& field = definition.stored[definition.partition.indexes[i]];
    named[field.name] = PartitionValueName(field.type, values[i], definition.partition_naming);
  }
  return named;
}

bool HasBeenAltered(const Store& store, const Schema& old, const Schema& next) {
  for (int64_t id = store.LatestSchemaId(); id > old.id; --id) {
    if (ShowsSchemaChanges(store.ReadSchema(id), old, next)) return true;
  }
  return false;
}

}  // namespace

CommitDetails DescribeCommit(const Version& base, std::span<const ManifestEntry> delta) {
  std::map<std::string, PartitionChange> changes;
  for (const ManifestEntry& entry : delta) {
    PartitionChange& change = changes[entry.bucket.partition];
    const int64_t sign = entry.deleted ? -1 : 1;
    change.rows += sign * entry.file.rows;
    change.bytes += sign * entry.file.size;
    change.files += sign;
    change.newest_file_millis =
        std::max(change.newest_file_millis, entry.file.creation_millis.value_or(0));
    change.buckets = entry.total_buckets;
  }
  CommitDetails details{.base_uuid = base.snapshot ? base.snapshot->uuid : std::nullopt};
  for (auto& [partition, change] : changes) {
    change.values = NamedPartitionValues(*base.definition, partition);
    details.partitions.push_back(std::move(change));
  }
  return details;
}

bool TryAlterOnServer(const Store& store, const Schema& next) {
  const RestTable& server = *store.server();
  if (store.LatestSchemaId() != next.id - 1) return false;
  const Schema old = store.ReadSchema(next.id - 1);
  const std::string changes = EncodeSchemaChanges(old, next);
  if (changes == "[]") return true;
  try {
    const RestReply reply = server.Alter(changes);
    if (reply.error && !reply.in_doubt) throw CommitRefused(*reply.error);
    if (HasBeenAltered(store, old, next)) return true;
    reply.BodyOrThrow();
    Fail(Errc::kIo, "the catalog accepted it, but the files in {} do not show it",
         store.Path("schema"));
  } catch (const CommitRefused&) {
    if (store.LatestSchemaId() != old.id) return false;  // The rival's change may be the cause.
    throw;
  } catch (const Error& error) {
    Fail(Errc::kOutcomeUnknown, "the change to the schema may or may not have been made: {}",
         error.what());
  }
}

}  // namespace lakevec
