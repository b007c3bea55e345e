// What a search runs over. It knows nothing of where that came from: a table's version, splits that
// another process planned, or any other source that can supply readers and segments.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "lakevec/search/request.h"
#include "lakevec/table/side/searched_field.h"

namespace lakevec {

// Rows that are searched together, and the indexes over them. They are those of one bucket, under
// Paimon's primary-key index, or else those of a coverage, which may span buckets.
struct Shard {
  std::shared_ptr<const Bucket> bucket;  // Exactly one of these two is set.
  std::shared_ptr<const ColumnCoverage> coverage;
  std::span<const Segment> segments;  // Their sources are parts of the trees that Select gives.
  // A SegmentSplit is not a bucket, so this has the split's `plan` in place of a partition, and its
  // `number` in place of a bucket.
  BucketId coverage_id;

  static Shard Of(const std::shared_ptr<const Bucket>& bucket) {
    return {bucket, nullptr, bucket->coverage().segments()};
  }
  static Shard Of(const std::shared_ptr<const ColumnCoverage>& coverage, BucketId id = {}) {
    return {nullptr, coverage, coverage->segments(), std::move(id)};
  }

  // Candidates name their shard by this.
  const BucketId& id() const { return bucket ? bucket->id() : coverage_id; }
  std::vector<const Bucket*> Buckets() const;
  std::span<const Part> visible_parts() const {
    return bucket ? bucket->visible_parts()
                  : std::span(coverage->files().parts).first(coverage->sources().size());
  }
  bool is_remote() const {
    return bucket ? bucket->store().remote() : coverage->version()->store->remote();
  }
  // False only if no visible row can pass `filter`, which may be null. Reads no file.
  bool MayMatch(const Filter* filter) const;
  std::shared_ptr<const Selection> Select(Context& context, const Filter* filter) const {
    return bucket ? bucket->reader().Select(context, filter) : coverage->Select(context, filter);
  }
};

struct SearchScope {
  std::shared_ptr<const Definition> definition;
  int64_t snapshot_id = 0;
  std::vector<Shard> shards;  // By ascending id.
  // The same rows as all of `shards`, under a table-wide index. ShardsToSearch chooses between
  // them.
  std::optional<Shard> table_wide;

  // The column to search. Empty for Paimon's splits, which leave that to the schema and the
  // request.
  std::optional<VectorField> field;

  // With what the schema and Paimon's index manifest say, and no more.
  static SearchScope Of(const Version& version);
  // For the column that `request` names. `query_dim` is that of the queries, if they are known.
  static SearchScope Of(Context& context, const VersionPtr& version, SideIndex& side,
                        const SearchRequest& request, size_t query_dim = 0);

  VectorField FieldFor(const SearchRequest& request) const;
};

}  // namespace lakevec
