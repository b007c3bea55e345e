// What a search runs over. It knows nothing of where that came from: a table's version, splits that
// another process planned, or any other source that can supply readers and segments.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "lakevec/table/version/version.h"

namespace lakevec {

// The rows of one bucket, and the indexes over them.
struct Shard {
  std::shared_ptr<const BucketReader> reader;
  std::span<const Segment> segments;  // Their sources are parts of the reader's trees.
  std::shared_ptr<const void> owner;  // Keeps `segments` alive.

  // With the segments that Paimon's index manifest lists.
  static Shard Of(const std::shared_ptr<const Bucket>& bucket) {
    return {{bucket, &bucket->reader()}, bucket->coverage().segments(), bucket};
  }

  const BucketLayout& layout() const { return reader->layout(); }
  const BucketId& id() const { return layout().id(); }
};

struct SearchScope {
  std::shared_ptr<const Definition> definition;
  int64_t snapshot_id = 0;
  std::vector<Shard> shards;  // By ascending id.

  static SearchScope Of(const Version& version) {
    SearchScope scope{version.definition, version.snapshot_id()};
    scope.shards.reserve(version.buckets.size());
    for (const auto& [id, bucket] : version.buckets) scope.shards.push_back(Shard::Of(bucket));
    return scope;
  }
};

}  // namespace lakevec
