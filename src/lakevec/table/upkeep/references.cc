#include "lakevec/table/upkeep/references.h"

#include <algorithm>
#include <set>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/text.h"
#include "lakevec/format/commit_ids.h"

namespace lakevec {
namespace {

bool IsDraft(std::string_view name) { return name.starts_with('.') && name.ends_with(".tmp"); }

void FindBucketFolders(FileSystem& files, const std::string& folder, size_t partition_levels,
                       std::vector<std::string>& out) {
  for (const std::string& name : files.List(folder)) {
    if (partition_levels == 0 && name.starts_with("bucket-")) out.push_back(folder + "/" + name);
    if (partition_levels > 0 && name.find('=') != std::string::npos) {
      FindBucketFolders(files, folder + "/" + name, partition_levels - 1, out);
    }
  }
}

std::string_view LastStep(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::vector<std::string> MetadataFolders(const Store& store) {
  return {store.Path("manifest"),     store.Path("index"),  store.Path("statistics"),
          store.Path("snapshot"),     store.Path("schema"), store.Path("tag"),
          store.Path(kCommitIdFolder)};
}

std::string DataFolder(const Version& version) {
  const std::string& folder = version.definition->options.data_folder;
  return folder.empty() ? version.store->root() : version.store->Path(folder);
}

// The names that are Paimon's and that some references lack. Files are compared by name, since
// another engine may spell a live file's path differently.
class StrayNames {
 public:
  // `references` must outlive this.
  StrayNames(const TableOptions& options, const References& references)
      : prefixes_{options.data_file_prefix,
                  options.changelog_file_prefix,
                  "index-",
                  "manifest-",
                  "stat-",
                  std::string(kCommitIdFilePrefix)} {
    std::erase(prefixes_, "");
    for (const auto& [path, size] : references.files()) used_.insert(LastStep(path));
  }

  bool Has(std::string_view name) const {
    const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
    if (starts("snapshot-") || starts("schema-") || starts("tag-")) return false;
    return (IsDraft(name) || std::ranges::any_of(prefixes_, starts)) && !used_.contains(name);
  }

 private:
  // A file without one of these is not Paimon's, and is left alone.
  std::vector<std::string> prefixes_;
  std::set<std::string_view> used_;
};

}  // namespace

void References::AddData(const Manifests& manifests) {
  for (const auto& manifest : manifests) {
    files_[store_.ManifestPath(manifest->meta.name)] = manifest->meta.size;
    if (!manifest->meta.extra_files) continue;
    for (const std::string& sidecar : *manifest->meta.extra_files) {
      files_.try_emplace(store_.ManifestPath(sidecar));
    }
  }
  for (const ManifestEntry* entry : LiveEntries(manifests)) {
    const std::string path = store_.DataPath(definition_, entry->bucket, entry->file);
    files_[path] = entry->file.size;
    for (const std::string& extra : entry->file.extra_files) {
      files_.try_emplace(ParentOf(path) + "/" + extra);
    }
  }
}

void References::Add(const Snapshot& snapshot) {
  recent_ = store_.ReadManifests(snapshot);
  AddData(recent_);
  files_[store_.ManifestPath(snapshot.base_manifest_list)] = snapshot.base_manifest_list_size;
  files_[store_.ManifestPath(snapshot.delta_manifest_list)] = snapshot.delta_manifest_list_size;
  if (snapshot.statistics) files_.try_emplace(store_.Path("statistics/" + *snapshot.statistics));
  if (snapshot.index_manifest &&
      files_.try_emplace(store_.ManifestPath(*snapshot.index_manifest)).second) {
    for (const IndexEntry& entry : store_.ReadIndexEntries(snapshot)) {
      files_[store_.IndexPath(definition_, entry.bucket, entry.file)] = entry.file.size;
    }
  }
  const CommitIds ids = CommitIds::Decode(snapshot).value_or(CommitIds());
  for (const CommitIdFile& file : ids.files)
    files_.try_emplace(store_.Path(fmt::format("{}/{}", kCommitIdFolder, file.name)));
  // A tag outlives its snapshot's changelog.
  if (const auto& list = snapshot.changelog_manifest_list;
      list && store_.files().Stat(store_.ManifestPath(*list))) {
    files_[store_.ManifestPath(*list)] = snapshot.changelog_manifest_list_size;
    AddData(store_.ReadManifestList(*list, snapshot.changelog_manifest_list_size));
  }
}

void References::AddFolder(const std::string& folder, std::string_view prefix) {
  for (const std::string& name : store_.files().List(folder)) {
    if (name.starts_with(prefix)) Add(store_.Read(folder + "/" + name, Snapshot::Decode));
  }
}

// Each snapshot takes several requests in turn, so on remote storage many are read at once.
void References::AddAll(std::span<const Snapshot* const> snapshots) {
  constexpr size_t kRemoteReaders = 16;
  const size_t readers = std::min(store_.remote() ? kRemoteReaders : 1, snapshots.size());
  std::vector<References> found(readers, References(version_));
  ParallelIo(store_.remote(), readers, [&](size_t reader) {
    found[reader].recent_ = recent_;
    for (size_t i = reader; i < snapshots.size(); i += readers) {
      CheckCancellation();
      found[reader].Add(*snapshots[i]);
    }
  });
  for (References& some : found) files_.merge(some.files_);
}

void References::AddTagsAndBranches() {
  AddTagsAndBranches(std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max());
}

void References::AddTagsAndBranches(int64_t first, int64_t last) {
  const Tags tags = store_.ReadTags();
  std::set<int64_t> ids;
  for (const auto& [name, tag] : tags) ids.insert(tag->snapshot.id);
  if (const auto from = ids.lower_bound(first); from != ids.begin()) first = *std::prev(from);
  if (const auto after = ids.upper_bound(last); after != ids.end()) last = *after;
  std::vector<const Snapshot*> unread;
  for (const auto& [name, tag] : tags) {
    const Snapshot& snapshot = tag->snapshot;
    if (snapshot.id < first || snapshot.id > last) continue;
    if (!files_.contains(store_.ManifestPath(snapshot.delta_manifest_list)))
      unread.push_back(&snapshot);
  }
  std::ranges::sort(unread, {}, &Snapshot::id);
  AddAll(unread);
  for (const std::string& branch : store_.files().List(store_.Path("branch"))) {
    AddFolder(store_.Path("branch/" + branch + "/snapshot"), "snapshot-");
    AddFolder(store_.Path("branch/" + branch + "/tag"), "tag-");
  }
}

void CheckFileIsWhole(FileSystem& files, const std::string& path, std::optional<int64_t> size) {
  const std::optional<FileStatus> status = files.Stat(path);
  if (!status) Fail(Errc::kCorrupt, "{} is missing", path);
  if (size) CheckFileSize(path, status->size, *size);
}

std::vector<std::string> FindStrays(const Version& version, const References& references) {
  const Store& store = *version.store;
  std::vector<std::string> folders = MetadataFolders(store);
  FindBucketFolders(store.files(), DataFolder(version),
                    version.definition->partition.indexes.size(), folders);
  const StrayNames stray_names(version.definition->options, references);
  std::vector<std::string> strays;
  for (const std::string& folder : folders) {
    for (const std::string& name : store.files().List(folder)) {
      if (stray_names.Has(name)) strays.push_back(fmt::format("{}/{}", folder, name));
    }
  }
  return strays;
}

StorageUse MeasureStorage(const Version& version) {
  const Store& store = *version.store;
  References references(version);
  std::map<std::string, FileStatus> files;
  int64_t latest = 0;
  ParallelIo(store.remote(), {[&] { files = store.files().ListTree(store.root()); },
                              [&] {
                                latest = store.snapshots().LatestId();
                                if (latest > 0) references.Add(store.snapshots().Read(latest));
                                references.AddTagsAndBranches();
                              }});
  const StrayNames stray_names(version.definition->options, references);
  const std::vector<std::string> metadata_folders = MetadataFolders(store);
  StorageUse use;
  for (const auto& [relative, status] : files) {
    const std::string path = store.Path(relative);
    const std::string folder = ParentOf(path);
    const std::string_view name = LastStep(path);
    const bool is_swept =
        LastStep(folder).starts_with("bucket-") || std::ranges::count(metadata_folders, folder) > 0;
    const bool is_old_snapshot =
        relative.starts_with("snapshot/snapshot-") &&
        ParseInt(name.substr(name.find('-') + 1)).value_or(latest) < latest;
    const auto size = static_cast<int64_t>(status.size);
    use.total_bytes += size;
    if (is_old_snapshot || (is_swept && stray_names.Has(name))) use.reclaimable_bytes += size;
  }
  return use;
}

}  // namespace lakevec
