// A version is the whole table at one snapshot: its schema, manifests and buckets. A loaded version
// is immutable and thread-safe, so commits do not affect a call that holds one.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "lakevec/table/version/bucket.h"

namespace lakevec {

struct Version {
  // Reads the manifests of `snapshot`. Unchanged buckets are shared with `previous`, which may be
  // null.
  static std::shared_ptr<const Version> Load(std::shared_ptr<Store> store,
                                             std::shared_ptr<const Definition> definition,
                                             std::optional<Snapshot> snapshot,
                                             const Version* previous);

  // 0 before the first commit.
  int64_t snapshot_id() const { return snapshot ? snapshot->id : 0; }

  // Whether its snapshot is gone, so that its files may be too.
  bool HasExpired() const;

  // Returns the bucket `id`, or an empty bucket if the version has none.
  std::shared_ptr<const Bucket> BucketOrEmpty(const BucketId& id) const;

  // Returns a copy whose buckets also hold `entries`. Its snapshot and manifests are unchanged.
  Version Appending(std::span<const ManifestEntry> entries) const;

  std::vector<ManifestEntry> Level0Files() const;

  // Counts the committed files that readers do not see until a compaction publishes them.
  size_t UnpublishedFiles() const;

  std::shared_ptr<Store> store;
  std::shared_ptr<const Definition> definition;
  std::optional<Snapshot> snapshot;
  Manifests manifests;
  std::map<BucketId, std::shared_ptr<const Bucket>> buckets;
};

using VersionPtr = std::shared_ptr<const Version>;

}  // namespace lakevec
