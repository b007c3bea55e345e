// What a worker found for a batch of queries, before any reranking, in a form that can travel.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/format/manifest.h"

namespace lakevec {

struct WorkerCandidates {
  struct BucketCandidate {
    float distance;
    uint32_t bucket;  // An index into `buckets`.
    uint32_t row;     // The plan's row number, less that of the bucket's first row.
  };

  int64_t snapshot_id = 0;
  size_t shortlist = 0;                  // The most candidates that one query may have.
  std::vector<BucketId> buckets;         // Ascending, so entries break ties as one search would.
  std::vector<BucketCandidate> entries;  // Grouped by query, and unordered within a query.
  std::vector<size_t> starts = {0};      // Where each query's entries begin, and then the total.

  size_t queries() const { return starts.size() - 1; }
  std::span<const BucketCandidate> operator[](size_t query) const {
    return std::span(entries).subspan(starts[query], starts[query + 1] - starts[query]);
  }
  void EndQuery() { starts.push_back(entries.size()); }

  // Returns the candidates of the queries in [begin, end), with only the buckets that they name.
  WorkerCandidates Slice(size_t begin, size_t end) const;

  // Keeps each query's best `shortlist` candidates from all `parts`. It is associative and
  // commutative, and a repeated row counts once. Throws kInvalidArgument unless the parts are from
  // one search.
  static WorkerCandidates Merge(std::span<const WorkerCandidates> parts);

  // The bytes are not stored: they pass between processes of one release.
  std::string Encode() const;
  static WorkerCandidates Decode(std::string_view bytes);
};

}  // namespace lakevec
