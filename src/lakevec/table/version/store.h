// A table's folder: where each file lies, and how to read it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/catalog/catalog.h"
#include "lakevec/catalog/file_snapshot_log.h"
#include "lakevec/table/files/part.h"
#include "lakevec/table/files/payload.h"
#include "lakevec/table/files/text_payload.h"
#include "lakevec/table/version/tag_reader.h"

namespace lakevec {

// A manifest and its entries.
struct Manifest {
  ManifestMeta meta;
  std::vector<ManifestEntry> entries;
};
using Manifests = std::vector<std::shared_ptr<const Manifest>>;

// Thread-safe. Asking twice for a manifest, a data file or a payload gives the same object for as
// long as anyone holds it, which is how one version of a table inherits another's warm files.
class Store {
 public:
  // If `file_system` is null, one is chosen from `location`.
  Store(std::shared_ptr<FileSystem> file_system, std::string_view location,
        std::shared_ptr<const RestTable> server = nullptr);

  FileSystem& files() const { return *file_system_; }
  const std::shared_ptr<FileSystem>& file_system() const { return file_system_; }
  const std::string& root() const { return root_; }
  // Null unless the table was reached through a REST catalog.
  const std::shared_ptr<const RestTable>& server() const { return server_; }
  // For reading. Changes go through WriteTurn::snapshots.
  const SnapshotLog& snapshots() const { return *snapshots_; }
  bool remote() const { return file_system_->remote(); }
  // Whether `path` is inside the table's folder. Metadata can name any file.
  bool Owns(const std::string& path) const;

  std::string Path(std::string_view relative) const {
    return fmt::format("{}/{}", root_, relative);
  }
  std::string SchemaPath(int64_t id) const { return fmt::format("{}/schema/schema-{}", root_, id); }
  std::string ManifestPath(const std::string& name) const { return Path("manifest/" + name); }
  std::string TagPath(const std::string& name) const;
  // Relative to the root, and empty for a table without partitions.
  static std::string PartitionPath(const Definition& definition, const std::string& partition);
  std::string BucketFolder(const Definition& definition, const BucketId& bucket) const;
  std::string DataPath(const Definition& definition, const BucketId& bucket,
                       const DataFileMeta& file) const;
  std::string IndexPath(const Definition& definition, const BucketId& bucket,
                        const IndexFileMeta& file) const;

  std::vector<std::string> TagNames() const;
  Tags ReadTags() const { return tags_.ReadAll(files(), Path("tag")); }
  std::vector<int64_t> SchemaIds() const {
    return ListNumberedFiles(files(), Path("schema"), "schema-");
  }
  // Throws kNotFound if the folder is not a table.
  int64_t LatestSchemaId() const;
  // Whether the table has a schema after `id`. If not, this takes one call to storage.
  bool HasSchemaAfter(int64_t id) const;

  // Reads the file and returns decode(contents), adding `path` to any error. If `size` is given,
  // the file must have that many bytes.
  template <typename Decode>
  auto Read(const std::string& path, Decode decode, std::optional<int64_t> size = {}) const {
    const Blob contents = Opener(path, size)()->ReadAll();
    return WithErrorContext(path, [&] { return decode(contents.bytes); });
  }
  DataFile::Opener Opener(std::string path, std::optional<int64_t> size) const;

  Schema ReadSchema(int64_t id) const { return Read(SchemaPath(id), Schema::Decode); }
  // Returns the schema that `file` was written with.
  std::shared_ptr<const Schema> SchemaOf(const std::shared_ptr<const Definition>& definition,
                                         const DataFileMeta& file);
  Manifests ReadManifestList(const std::string& name, std::optional<int64_t> size);
  // Returns the manifests of the snapshot's base list, followed by those of its delta list.
  Manifests ReadManifests(const Snapshot& snapshot);
  std::vector<IndexEntry> ReadIndexEntries(const Snapshot& snapshot) const;

  std::shared_ptr<const DataFile> OpenDataFile(const std::shared_ptr<const Definition>& definition,
                                               const BucketId& bucket, const DataFileMeta& file);
  std::shared_ptr<const Payload> OpenPayload(const std::shared_ptr<const Definition>& definition,
                                             const BucketId& bucket, const IndexFileMeta& file,
                                             uint32_t ordinals);
  std::shared_ptr<const Payload> OpenPayload(const std::string& path, const DataFile::Opener& open,
                                             const PayloadSpec& spec, uint32_t ordinals);
  std::shared_ptr<const TextPayload> OpenTextPayload(const std::string& path,
                                                     const DataFile::Opener& open,
                                                     uint32_t ordinals);

 private:
  // Whether the server decides which snapshot and schema are the latest, and not the files.
  bool IsServed() const;
  std::unique_ptr<SnapshotLog> OpenSnapshotLog() const;

  // Returns the object that is alive under `key`, or else calls make() and remembers the result.
  template <typename T, typename Make>
  std::shared_ptr<const T> Share(const std::string& key, Make make);

  const std::shared_ptr<FileSystem> file_system_;
  const std::string root_;
  const std::shared_ptr<const RestTable> server_;
  const std::unique_ptr<const SnapshotLog> snapshots_;
  mutable TagReader tags_;

  std::mutex mutex_;  // Guards all below.
  std::map<std::string, std::weak_ptr<const void>> shared_;
  size_t next_sweep_ = 0;
  // Keyed by schema id and by the reading schema's creation time, since a table that is dropped and
  // created again reuses ids.
  std::map<std::pair<int64_t, int64_t>, std::shared_ptr<const Schema>> old_schemas_;
};

// The entries of `manifests` that add a file and are not cancelled, in their order.
std::vector<const ManifestEntry*> LiveEntries(const Manifests& manifests);

}  // namespace lakevec
