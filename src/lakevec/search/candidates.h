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
  struct Entry {
    float distance;
    uint32_t bucket;  // An index into `buckets`.
    uint32_t row;     // As a plan numbers them, counted from the bucket's first.
  };

  int64_t snapshot_id = 0;
  size_t shortlist = 0;              // The most that a query may have.
  std::vector<BucketId> buckets;     // Ascending, so entries break ties as one search would.
  std::vector<Entry> entries;        // By query, and then in no order.
  std::vector<size_t> starts = {0};  // Of each query's entries, and then their number.

  size_t queries() const { return starts.size() - 1; }
  std::span<const Entry> operator[](size_t query) const {
    return std::span(entries).subspan(starts[query], starts[query + 1] - starts[query]);
  }
  void EndQuery() { starts.push_back(entries.size()); }

  // Those of the queries from `begin` up to `end`. Its buckets are only those that it needs.
  WorkerCandidates Slice(size_t begin, size_t end) const;

  // The best of all, for the same queries. Associative and commutative, and a row that comes twice
  // counts once. Throws kInvalidArgument if the parts are not from one search.
  static WorkerCandidates Merge(std::span<const WorkerCandidates> parts);

  // The bytes are not stored: they pass between processes of one release.
  std::string Encode() const;
  static WorkerCandidates Decode(std::string_view bytes);
};

}  // namespace lakevec
