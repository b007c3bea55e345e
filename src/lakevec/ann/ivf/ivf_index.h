// Searches an IVF payload. Whatever the file's type, a list is repacked to int8 tiles when it is
// first probed, and then cached.
//
// A batch is turned inside out: each list is scanned once for all the queries that probe it.
// Threads divide a large batch by query, and each query visits its nearest list first, so that its
// bound is already tight in the others. A small batch waits for memory instead, so threads divide
// its lists, and none is read twice.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "lakevec/ann/core/index.h"
#include "lakevec/ann/ivf/ivf_payload.h"
#include "lakevec/ann/scan/centroid_index.h"

namespace lakevec {

class IvfIndex final : public Index {
 public:
  IvfIndex(std::shared_ptr<const ByteSource> source, uint32_t ordinals);

  const IvfPayload& payload() const { return payload_; }
  const CentroidIndex& centroids() const { return centroids_; }
  size_t lists() const { return lists_.size(); }
  // Calls visit(list, ordinals) for each list, from several threads.
  void ForEachList(Context& context,
                   const std::function<void(uint32_t, std::span<const uint32_t>)>& visit) const;

  IndexFacts facts() const override;
  size_t MemoryBytes() const override;
  size_t max_nprobe() const override { return lists(); }
  double Cost(size_t width, double share) const override;
  SearchOutcome Search(Context& context, Matrix queries, const IndexSearch& search,
                       Shortlists& out) const override;
  void Preload(Context& context, Matrix queries, size_t width, size_t depth) const override;
  void Warm(Context& context) const override;
  void CheckStructure(Context& context) const override;
  void CheckRows(Context& context, const Fetch& fetch) const override;

 private:
  struct List;
  class Scanner;
  using Probes = std::vector<std::vector<uint32_t>>;  // For each query, its lists, nearest first.

  // `bytes` are the list's, if they have been read.
  std::shared_ptr<const List> LoadList(Context& context, size_t list,
                                       const Blob* bytes = nullptr) const;
  // Loads the first of `lists` together, as many as the lookahead allows. Returns how many that is.
  size_t LoadLists(Context& context, std::span<const uint32_t> lists) const;
  void LoadProbed(Context& context, const Probes& probes) const;
  bool LacksLists() const;
  bool MayWait() const;
  Matrix RotateQueries(Context& context, Matrix queries, std::vector<float>& rotated) const;
  Probes ChooseLists(Context& context, Matrix queries, size_t width, size_t min_rows) const;
  std::vector<uint32_t> Widen(Matrix query, std::span<const Candidate> nearest,
                              size_t min_rows) const;
  // How many threads should divide the lists. Zero if they should divide the queries instead.
  size_t ThreadsByList(Context& context, const SearchWork& work, const IndexSearch& search,
                       const Shortlists& out) const;
  void ScanByList(Context& context, Matrix queries, uint32_t first_query, const Probes& probes,
                  size_t threads, const IndexSearch& search, Shortlists& out) const;
  void ScanByQuery(Context& context, Matrix queries, uint32_t first_query, const Probes& probes,
                   const IndexSearch& search, Shortlists& out) const;

  IvfPayload payload_;
  const IvfModel& model_;
  uint32_t ordinals_;
  CentroidIndex centroids_;
  std::vector<Cached<List>> lists_;
  // Each loaded list holds a reference, so its count tells whether all are, without a look at each.
  const std::shared_ptr<const size_t> filled_lists_;
};

}  // namespace lakevec
