// Builds a Vamana graph (Subramanya and others, 2019). Points are inserted in batches that search
// the graph as it stood before them, so the result does not depend on the threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/base/context.h"

namespace lakevec {

// The neighbour lists of a graph, each with room for `capacity` nodes. Threads may change the lists
// of different nodes at once.
class Adjacency {
 public:
  Adjacency(size_t nodes, size_t capacity) : stride_(1 + capacity), slots_(nodes * stride_) {}

  std::span<uint32_t> operator[](size_t node) {
    return {&slots_[node * stride_] + 1, slots_[node * stride_]};
  }
  // Sets the node's degree, which must not exceed the capacity, and returns its list.
  std::span<uint32_t> Resize(size_t node, size_t degree) {
    slots_[node * stride_] = degree;
    return (*this)[node];
  }

  bool Has(size_t from, uint32_t to) { return std::ranges::count((*this)[from], to) > 0; }
  // The list must have room.
  void Add(size_t from, uint32_t to) { Resize(from, (*this)[from].size() + 1).back() = to; }

 private:
  size_t stride_;
  std::vector<uint32_t> slots_;  // For each node, its degree and then its neighbours.
};

struct Vamana {
  Adjacency edges;
  // Every node, breadth first from the entry, which is the point nearest to the mean.
  std::vector<uint32_t> order;
};

// The memory that BuildVamana needs, apart from the points.
size_t VamanaBytes(size_t points, Metric metric, const GraphOptions& options);
// For cosine the points must be normalized.
Vamana BuildVamana(Context& context, Metric metric, Matrix points, const GraphOptions& options);

}  // namespace lakevec
