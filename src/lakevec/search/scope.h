// What a search runs over. It knows nothing of where that came from: a table's version, splits that
// another process planned, or any other source that can supply readers and segments.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "lakevec/search/request.h"
#include "lakevec/table/side/searched_field.h"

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

  // Set for a table's version, and empty for splits. A side index takes the place of the shards'
  // own segments.
  std::optional<SearchedField> searched;

  // With what the schema and Paimon's index manifest say, and no more.
  static SearchScope Of(const Version& version);
  // For the column that `request` names. `query_dim` is that of the queries, if they are known.
  static SearchScope Of(Context& context, const VersionPtr& version, SideIndex& side,
                        const SearchRequest& request, size_t query_dim = 0);

  const SideCoverage* side() const { return searched ? searched->side.get() : nullptr; }
  VectorField FieldFor(const SearchRequest& request) const;
};

}  // namespace lakevec
