// The rows that a search has found, before any of their columns is fetched.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakevec/ann/core/metric.h"
#include "lakevec/table/files/part.h"

namespace lakevec {

// What one hit takes while a search holds it, with what is derived from it.
inline constexpr size_t kBytesPerHit = 24;

// Parallel arrays, ordered by query and then nearest first. `rows` refer to some list of parts.
struct Hits {
  std::vector<RowRef> rows;
  std::vector<float> distances;
  std::vector<int64_t> queries;

  size_t size() const { return rows.size(); }
  void Reserve(size_t count) {
    rows.reserve(count);
    distances.reserve(count);
    queries.reserve(count);
  }
  void Add(RowRef row, float distance, int64_t query) {
    rows.push_back(row);
    distances.push_back(distance);
    queries.push_back(query);
  }
  Hits Select(std::span<const size_t> indexes) const;
  // A stable sort, so each query's hits keep their order.
  void SortByQuery();
  // Where the hits of each of `count` queries begin, and then the total.
  std::vector<size_t> Starts(size_t count) const;
};

// Where one route of a hybrid search put a hit.
struct RoutePlace {
  int64_t rank = 0;  // From 1. Zero if the route did not find the row.
  float score = 0;
};

// Hits, with the parts that they refer to.
struct Ranking {
  std::vector<Part> parts;
  Hits hits;
  // The metric of the hits' distances. Without one, they are negated scores.
  std::optional<Metric> metric;
  std::vector<std::vector<RoutePlace>> places;  // [route][hit], if routes were fused.

  float Score(size_t hit) const {
    return metric ? DistanceToScore(*metric, hits.distances[hit]) : -hits.distances[hit];
  }
  Ranking Select(std::span<const size_t> indexes) const;

  // For each hit, bytes that tell its row from all others of the snapshot. Two searches may cut the
  // same files into different parts, so a RowRef cannot do that.
  std::vector<std::string> RowIds(Context& context, const Definition& definition) const;
  // For each hit, the hash of its value of a column (row_hashes.h).
  std::vector<uint64_t> Groups(Context& context, size_t column) const;
};

}  // namespace lakevec
