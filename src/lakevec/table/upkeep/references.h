// Which files are in use. Expiry, orphan removal and verification all rest on this.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/table/read/info.h"
#include "lakevec/table/version/version.h"

namespace lakevec {

// The files that some snapshots need.
class References {
 public:
  // `version` supplies the table's layout, and must outlive this.
  explicit References(const Version& version)
      : version_(version), store_(*version.store), definition_(*version.definition) {}

  // Throws if any metadata cannot be read: an incomplete view must never lead to a removal.
  void Add(const Snapshot& snapshot);
  // Every tag, and every snapshot and tag of every branch.
  void AddTagsAndBranches();
  // The same, but with only those of the table's own tags that can protect a file of the snapshots
  // `first` to `last`. A file lives for one unbroken span of snapshots, so those are the tags among
  // them, and the nearest one on each side.
  void AddTagsAndBranches(int64_t first, int64_t last);

  // Paths, with their sizes where the metadata gives them.
  const std::map<std::string, std::optional<int64_t>>& files() const { return files_; }

 private:
  void AddAll(std::span<const Snapshot* const> snapshots);
  void AddFolder(const std::string& folder, std::string_view prefix);
  void AddData(const Manifests& manifests);

  const Version& version_;
  Store& store_;
  const Definition& definition_;
  // The last snapshot's manifests, held so that the next one, which shares most, need not reread
  // them.
  Manifests recent_;
  std::map<std::string, std::optional<int64_t>> files_;
};

// Throws kCorrupt unless `path` exists, and has the `size` if that is known.
void CheckFileIsWhole(FileSystem& files, const std::string& path, std::optional<int64_t> size);

// The files with Paimon's names in the table's folders that `references` lacks.
std::vector<std::string> FindStrays(const Version& version, const References& references);

// Measures the table's folder from one listing, and so reads no old snapshot.
StorageUse MeasureStorage(const Version& version);

}  // namespace lakevec
