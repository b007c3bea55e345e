#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "lakevec/table/version/bucket.h"

namespace lakevec {

// The whole table at one snapshot. Immutable, so a call that holds one is unmoved by commits.
struct Version {
  // Takes from `previous`, which may be null, the buckets that have not changed.
  static std::shared_ptr<const Version> Load(std::shared_ptr<Store> store,
                                             std::shared_ptr<const Definition> definition,
                                             std::optional<Snapshot> snapshot,
                                             const Version* previous);

  // 0 before the first commit.
  int64_t snapshot_id() const { return snapshot ? snapshot->id : 0; }

  // Whether its snapshot is gone, so that its files may be too.
  bool HasExpired() const;

  // An empty one if the version has no such bucket.
  std::shared_ptr<const Bucket> BucketOrEmpty(const BucketId& id) const;

  // What the buckets would be once `entries` had been appended.
  Version Appending(std::span<const ManifestEntry> entries) const;

  std::vector<ManifestEntry> Level0Files() const;

  // Level-0 files that are committed, but that readers do not see until a compaction.
  size_t UnpublishedFiles() const;

  std::shared_ptr<Store> store;
  std::shared_ptr<const Definition> definition;
  std::optional<Snapshot> snapshot;
  Manifests manifests;
  std::map<BucketId, std::shared_ptr<const Bucket>> buckets;
};

using VersionPtr = std::shared_ptr<const Version>;

}  // namespace lakevec
