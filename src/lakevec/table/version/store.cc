#include "lakevec/table/version/store.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "lakevec/base/memory_charge.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/base/text.h"
#include "lakevec/catalog/rest_snapshot_log.h"
#include "lakevec/catalog/rest_table.h"
#include "lakevec/format/binary_row.h"
#include "lakevec/table/schema/features.h"

namespace lakevec {
namespace {

constexpr std::string_view kTagPrefix = "tag-";
constexpr size_t kMaxTagLength = 200;
constexpr int32_t kPostponedBucket = -2;

// The fields by which a delete entry cancels an add entry. A file whose level or side files change
// has a new identity.
auto Identity(const ManifestEntry* entry) {
  const DataFileMeta& file = entry->file;
  return std::tie(file.name, file.level, entry->bucket, file.extra_files, file.embedded_index,
                  file.external_path);
}

// The next three estimate memory for MakeCharged. They include the heap's overhead.

size_t EntryBytes(const DataFileMeta& file) {
  constexpr size_t kShortStringBytes = 384;
  size_t bytes =
      sizeof(ManifestEntry) + kShortStringBytes + file.min_key.size() + file.max_key.size();
  for (const ColumnStats* stats : {&file.key_stats, &file.value_stats}) {
    bytes += stats->min.size() + stats->max.size();
    if (stats->null_counts) bytes += stats->null_counts->size() * sizeof(std::optional<int64_t>);
  }
  if (file.value_stats_columns) bytes += file.value_stats_columns->size() * sizeof(std::string);
  return bytes;
}

// Beside the DataFile itself: the copies of its path, its slots in the cache, its bucket's copy of
// its entry, and its share of that bucket and of the segments that list it.
size_t DataFileBytes(const Definition& definition, const DataFileMeta& file) {
  constexpr size_t kPathAndListingBytes = 2560;
  return kPathAndListingBytes + EntryBytes(file) +
         definition.stored.size() * (sizeof(Cached<ColumnChunks>) + sizeof(void*));
}

// Beside the Payload itself: the copies of its path, its manifest entry and its calibration.
constexpr size_t kPayloadListingBytes = 1024;

}  // namespace

Store::Store(std::shared_ptr<FileSystem> file_system, std::string_view location,
             std::shared_ptr<const RestTable> server)
    : file_system_(file_system ? std::move(file_system) : FileSystemFor(location)),
      root_(file_system_->Resolve(location, PathSource::kUser)),
      server_(std::move(server)),
      snapshots_(OpenSnapshotLog()) {
  // The server may add options, such as its access rules, and some kinds of table have no files.
  if (server_) RefuseUnsupportedOptions(server_->options(), Access::kRead);
}

bool Store::IsServed() const { return server_ && !server_->is_external(); }

std::unique_ptr<SnapshotLog> Store::OpenSnapshotLog() const {
  auto log = OpenFileSnapshotLog(file_system_, root_);
  return IsServed() ? OpenRestSnapshotLog(server_, std::move(log)) : std::move(log);
}

bool Store::Owns(const std::string& path) const {
  return path.starts_with(root_ + "/") && path.find("/../", root_.size()) == path.npos &&
         !path.ends_with("/..");
}

std::string Store::TagPath(const std::string& name) const {
  if (Trim(name).empty() || name.size() > kMaxTagLength || name.find('/') != name.npos ||
      Printable(name) != name) {
    Fail(Errc::kInvalidArgument,
         "'{}' cannot name a tag; use up to {} bytes, without a slash or a control character",
         Printable(name), kMaxTagLength);
  }
  return fmt::format("{}/tag/{}{}", root_, kTagPrefix, name);
}

std::string Store::PartitionPath(const Definition& definition, const std::string& partition) {
  const std::vector<Datum> values = DecodeRow(definition.partition.types, partition);
  std::vector<std::string> folders;
  for (size_t i = 0; i < values.size(); ++i) {
    folders.push_back(PartitionFolder(definition.stored[definition.partition.indexes[i]], values[i],
                                      definition.partition_naming));
  }
  return Join(folders, "/");
}

std::string Store::BucketFolder(const Definition& definition, const BucketId& bucket) const {
  std::string path = root_;
  for (const std::string& level :
       {definition.options.data_folder, PartitionPath(definition, bucket.partition)}) {
    if (!level.empty()) path += "/" + level;
  }
  return path + "/bucket-" +
         (bucket.bucket == kPostponedBucket ? "postpone" : std::to_string(bucket.bucket));
}

std::string Store::DataPath(const Definition& definition, const BucketId& bucket,
                            const DataFileMeta& file) const {
  if (file.external_path) return files().Resolve(*file.external_path, PathSource::kMetadata);
  return BucketFolder(definition, bucket) + "/" + file.name;
}

std::string Store::IndexPath(const Definition& definition, const BucketId& bucket,
                             const IndexFileMeta& file) const {
  if (file.external_path) return files().Resolve(*file.external_path, PathSource::kMetadata);
  return (definition.options.index_beside_data ? BucketFolder(definition, bucket) : Path("index")) +
         "/" + file.name;
}

std::vector<std::string> Store::TagNames() const {
  std::vector<std::string> names;
  for (const std::string& name : files().List(Path("tag"))) {
    if (name.starts_with(kTagPrefix)) names.push_back(name.substr(kTagPrefix.size()));
  }
  return names;
}

bool Store::HasSchemaAfter(int64_t id) const {
  return files().Stat(SchemaPath(id + 1)) && (!IsServed() || server_->LatestSchemaId() > id);
}

int64_t Store::LatestSchemaId() const {
  if (IsServed()) return server_->LatestSchemaId();
  const std::vector<int64_t> ids = SchemaIds();
  if (!ids.empty()) return ids.back();
  Fail(Errc::kNotFound, "{} is not a Paimon table: {}", root_,
       files().Stat(root_) ? "it has no schema/schema-0" : "there is no such folder");
}

DataFile::Opener Store::Opener(std::string path, std::optional<int64_t> size) const {
  return [file_system = file_system_, path = std::move(path), size] {
    return size ? file_system->OpenSized(path, *size) : file_system->Open(path);
  };
}

std::shared_ptr<const Schema> Store::SchemaOf(const std::shared_ptr<const Definition>& definition,
                                              const DataFileMeta& file) {
  if (file.schema_id == definition->schema.id) return {definition, &definition->schema};
  const std::pair key(file.schema_id, definition->schema.time_millis);
  std::unique_lock lock(mutex_);
  if (const auto known = old_schemas_.find(key); known != old_schemas_.end()) return known->second;
  lock.unlock();
  const auto schema = std::make_shared<const Schema>(ReadSchema(file.schema_id));
  lock.lock();
  return old_schemas_[key] = schema;
}

template <typename T, typename Make>
std::shared_ptr<const T> Store::Share(const std::string& key, Make make) {
  std::unique_lock lock(mutex_);
  if (auto known = shared_[key].lock()) return std::static_pointer_cast<const T>(known);
  lock.unlock();
  std::shared_ptr<const T> made = make();
  lock.lock();
  if (auto rivals = shared_[key].lock()) return std::static_pointer_cast<const T>(rivals);
  shared_[key] = made;
  if (shared_.size() > next_sweep_) {
    std::erase_if(shared_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * shared_.size() + 64;
  }
  return made;
}

Manifests Store::ReadManifestList(const std::string& name, std::optional<int64_t> size) {
  const std::vector<ManifestMeta> list = Read(ManifestPath(name), DecodeManifestList, size);
  Manifests manifests(list.size());
  ParallelIo(remote(), list.size(), [&](size_t i) {
    const ManifestMeta& meta = list[i];
    manifests[i] = Share<Manifest>("manifest " + meta.name, [&] {
      Manifest manifest{meta, Read(ManifestPath(meta.name), DecodeManifest, meta.size)};
      manifest.entries.shrink_to_fit();
      size_t bytes = 0;
      for (const ManifestEntry& entry : manifest.entries) bytes += EntryBytes(entry.file);
      return MakeCharged<Manifest>(bytes, std::move(manifest));
    });
  });
  return manifests;
}

Manifests Store::ReadManifests(const Snapshot& snapshot) {
  Manifests all;
  Manifests delta;
  ParallelIo(remote(), {[&] {
                          all = ReadManifestList(snapshot.base_manifest_list,
                                                 snapshot.base_manifest_list_size);
                        },
                        [&] {
                          delta = ReadManifestList(snapshot.delta_manifest_list,
                                                   snapshot.delta_manifest_list_size);
                        }});
  all.insert(all.end(), delta.begin(), delta.end());
  return all;
}

std::vector<IndexEntry> Store::ReadIndexEntries(const Snapshot& snapshot) const {
  if (!snapshot.index_manifest) return {};
  return Read(ManifestPath(*snapshot.index_manifest), DecodeIndexManifest,
              snapshot.Number(kIndexManifestSizeProperty));
}

// The key includes the definition's address. The shared object keeps the definition alive, so the
// address cannot be reused while the key is live.
std::shared_ptr<const DataFile> Store::OpenDataFile(
    const std::shared_ptr<const Definition>& definition, const BucketId& bucket,
    const DataFileMeta& file) {
  const std::string path = DataPath(*definition, bucket, file);
  return Share<DataFile>(
      fmt::format("data {} {}", static_cast<const void*>(definition.get()), path), [&] {
        return MakeCharged<DataFile>(DataFileBytes(*definition, file), path,
                                     Opener(path, file.size), file, definition,
                                     *SchemaOf(definition, file), remote());
      });
}

std::shared_ptr<const Payload> Store::OpenPayload(
    const std::shared_ptr<const Definition>& definition, const BucketId& bucket,
    const IndexFileMeta& file, uint32_t ordinals) {
  const std::string path = IndexPath(*definition, bucket, file);
  const IndexDefinition& index = definition->index.value();
  return OpenPayload(path, Opener(path, file.size), {index.dim, index.metric, index.type},
                     ordinals);
}

std::shared_ptr<const Payload> Store::OpenPayload(const std::string& path,
                                                  const DataFile::Opener& open,
                                                  const PayloadSpec& spec, uint32_t ordinals) {
  return Share<Payload>(
      fmt::format("index {} {} {} {}", spec.dim, MetricName(spec.metric), ordinals, path),
      [&] { return MakeCharged<Payload>(kPayloadListingBytes, open, spec, ordinals); });
}

std::shared_ptr<const TextPayload> Store::OpenTextPayload(const std::string& path,
                                                          const DataFile::Opener& open,
                                                          uint32_t ordinals) {
  return Share<TextPayload>(fmt::format("text {} {}", ordinals, path),
                            [&] { return std::make_shared<TextPayload>(open, ordinals); });
}

std::vector<const ManifestEntry*> LiveEntries(const Manifests& manifests) {
  const auto less = [](const ManifestEntry* a, const ManifestEntry* b) {
    return Identity(a) < Identity(b);
  };
  std::set<const ManifestEntry*, decltype(less)> seen;
  for (const auto& manifest : manifests) {
    for (const ManifestEntry& entry : manifest->entries) {
      if (entry.deleted) seen.insert(&entry);
    }
  }
  std::vector<const ManifestEntry*> live;
  for (const auto& manifest : manifests) {
    for (const ManifestEntry& entry : manifest->entries) {
      if (entry.deleted) continue;
      const auto [known, added] = seen.insert(&entry);
      if (added) live.push_back(&entry);
      if (!added && !(*known)->deleted) {
        Fail(Errc::kCorrupt, "{} adds {} a second time", manifest->meta.name, entry.file.name);
      }
    }
  }
  return live;
}

}  // namespace lakevec
