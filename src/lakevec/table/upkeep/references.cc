#include "lakevec/table/upkeep/references.h"

#include <algorithm>
#include <set>

#include "lakevec/format/commit_ids.h"

namespace lakevec {
namespace {

bool IsDraft(const std::string& name) { return name.starts_with('.') && name.ends_with(".tmp"); }

void FindBucketFolders(FileSystem& files, const std::string& folder, size_t partition_levels,
                       std::vector<std::string>& out) {
  for (const std::string& name : files.List(folder)) {
    if (partition_levels == 0 && name.starts_with("bucket-")) out.push_back(folder + "/" + name);
    if (partition_levels > 0 && name.find('=') != std::string::npos) {
      FindBucketFolders(files, folder + "/" + name, partition_levels - 1, out);
    }
  }
}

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
    files_.try_emplace(store_.ManifestPath(*list));
    AddData(store_.ReadManifestList(*list, std::nullopt));
  }
}

void References::AddFolder(const std::string& folder, std::string_view prefix) {
  for (const std::string& name : store_.files().List(folder)) {
    if (name.starts_with(prefix)) Add(store_.Read(folder + "/" + name, Snapshot::Decode));
  }
}

void References::AddTagsAndBranches() {
  AddFolder(store_.Path("tag"), "tag-");
  for (const std::string& branch : store_.files().List(store_.Path("branch"))) {
    AddFolder(store_.Path("branch/" + branch + "/snapshot"), "snapshot-");
    AddFolder(store_.Path("branch/" + branch + "/tag"), "tag-");
  }
}

std::vector<std::string> FindStrays(const Version& version, const References& references) {
  const Store& store = *version.store;
  const TableOptions& options = version.definition->options;
  const std::string& data_folder = options.data_folder;
  std::vector<std::string> folders = {store.Path("manifest"),     store.Path("index"),
                                      store.Path("statistics"),   store.Path("snapshot"),
                                      store.Path("schema"),       store.Path("tag"),
                                      store.Path(kCommitIdFolder)};
  FindBucketFolders(store.files(), data_folder.empty() ? store.root() : store.Path(data_folder),
                    version.definition->partition.indexes.size(), folders);

  // A file without one of these prefixes is not Paimon's, and is left alone.
  const std::vector<std::string> prefixes = {
      options.data_file_prefix, options.changelog_file_prefix, "index-", "manifest-", "stat-",
      kCommitIdFilePrefix};
  // Files are compared by name, since another engine may spell a live file's path differently.
  std::set<std::string_view> used;
  for (const auto& [path, size] : references.files()) {
    used.insert(std::string_view(path).substr(path.rfind('/') + 1));
  }
  std::vector<std::string> strays;
  for (const std::string& folder : folders) {
    for (const std::string& name : store.files().List(folder)) {
      const auto starts = [&](const std::string& prefix) {
        return !prefix.empty() && name.starts_with(prefix);
      };
      const bool metadata =
          name.starts_with("snapshot-") || name.starts_with("schema-") || name.starts_with("tag-");
      if (!metadata && (IsDraft(name) || std::ranges::any_of(prefixes, starts)) &&
          !used.contains(name)) {
        strays.push_back(fmt::format("{}/{}", folder, name));
      }
    }
  }
  return strays;
}

}  // namespace lakevec
