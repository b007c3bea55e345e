// Searches an IVF payload. Whatever the file's type, a list is repacked to int8 tiles when it is
// first probed, and then cached.
//
// A batch is turned inside out: each list is scanned once for all the queries that probe it. Every
// query visits its nearest list first, so that its bound is already tight in the others.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "lakevec/ann/centroid_index.h"
#include "lakevec/ann/ivf_payload.h"
#include "lakevec/ann/packed_rows.h"
#include "lakevec/ann/shortlists.h"
#include "lakevec/base/bitmap.h"
#include "lakevec/base/context.h"

namespace lakevec {

// The ordinals that searches of one index must pass over. Thread-safe.
class RowFilter {
 public:
  RowFilter(Bitmap excluded, size_t lists) : excluded_(std::move(excluded)), known_sizes_(lists) {}

  const Bitmap& excluded() const { return excluded_; }
  size_t MemoryBytes() const { return excluded_.MemoryBytes() + 4 * known_sizes_.size(); }

 private:
  friend class IvfIndex;
  Bitmap excluded_;
  // For each list, one more than the number of rows that it has left. Zero until counted.
  mutable std::vector<std::atomic<uint32_t>> known_sizes_;
};

struct IvfSearch {
  // Lists to probe. A query gets more if they hold too few rows to fill its shortlist.
  size_t nprobe = 1;
  // Also probe further to make up for excluded rows, so that they do not cost recall.
  bool replace_excluded = false;
  const RowFilter* filter = nullptr;
  uint32_t first_row = 0;  // Added to each ordinal that is offered.
};

// Thread-safe.
class IvfIndex {
 public:
  // An id that is not below `ordinals` makes a search fail with kCorrupt.
  IvfIndex(std::shared_ptr<const ByteSource> source, uint32_t ordinals);

  const IvfPayload& payload() const { return payload_; }
  const CentroidIndex& centroids() const { return centroids_; }
  size_t lists() const { return lists_.size(); }
  size_t MemoryBytes() const;

  // A list's ids, checked.
  std::vector<uint32_t> ReadOrdinals(size_t list) const;

  // Offers rows with approximate distances. For cosine the queries must be normalized.
  void Search(Context& context, Matrix queries, const IvfSearch& search, Shortlists& out) const;

 private:
  struct List;
  class Scanner;
  using Probes = std::vector<std::vector<uint32_t>>;  // For each query, its lists, nearest first.

  std::shared_ptr<const List> LoadList(Context& context, size_t list) const;
  size_t RowsLeft(size_t list, const RowFilter* filter) const;
  Probes ChooseLists(Context& context, Matrix queries, const IvfSearch& search,
                     size_t min_rows) const;
  std::vector<uint32_t> Widen(Matrix query, std::vector<Candidate> nearest, const IvfSearch& search,
                              size_t min_rows) const;
  void ScanLists(Context& context, Matrix queries, uint32_t first_query, const Probes& probes,
                 const IvfSearch& search, Shortlists& out) const;

  IvfPayload payload_;
  uint32_t ordinals_;
  CentroidIndex centroids_;
  std::vector<Cached<List>> lists_;
};

}  // namespace lakevec
