// Searches an IVF payload. Whatever the file's type, a list is decoded and packed into int8 tiles
// when it is first probed, and then cached, so one kernel scans all four types. Thread-safe.
//
// A batch of queries is scanned list by list, so that one pass over a list serves all the queries
// that probe it. Threads share the work in one of two ways. A large batch is limited by arithmetic,
// so they divide the queries, and each query scans its nearest list first to get a tight bound for
// the others. A small batch is limited by memory bandwidth, so they divide the lists, and no list
// is read twice.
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
  double Cost(size_t nprobe, double live_share) const override;
  SearchOutcome Search(Context& context, Matrix queries, const IndexSearch& search,
                       Shortlists& out) const override;
  void Preload(Context& context, Matrix queries, size_t nprobe, size_t capacity) const override;
  void Warm(Context& context) const override;
  void CheckStructure(Context& context) const override;
  void CheckRows(Context& context, const Fetch& fetch) const override;

 private:
  struct PackedList;
  class ListScanner;
  using Probes = std::vector<std::vector<uint32_t>>;  // For each query, its lists, nearest first.

  // Returns the list from the cache, or loads it. `bytes` is its stored form, if the caller has
  // already read it.
  std::shared_ptr<const PackedList> LoadList(Context& context, size_t list,
                                             const Blob* bytes = nullptr) const;
  // Loads a prefix of `lists` in one batch of reads, as long as the memory lookahead allows.
  // Returns the length of that prefix.
  size_t LoadLists(Context& context, std::span<const uint32_t> lists) const;
  void LoadProbed(Context& context, const Probes& probes) const;
  // Whether some non-empty list is not in memory.
  bool LacksLists() const;
  bool MayFetchRemotely() const;
  Matrix RotateQueries(Context& context, Matrix queries, std::vector<float>& rotated) const;
  // Chooses each query's `nprobe` nearest lists, and more if those hold fewer than `min_rows` rows.
  Probes ChooseLists(Context& context, Matrix queries, size_t nprobe, size_t min_rows) const;
  // Returns the non-empty lists of `nearest`, followed by the next nearest until they hold
  // `min_rows`.
  std::vector<uint32_t> ExtendProbes(Matrix query, std::span<const Candidate> nearest,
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
  std::vector<Cached<PackedList>> lists_;
  // The number of non-empty lists. Each loaded list holds a copy of this pointer, so LacksLists can
  // compare use_count() with the number instead of checking every list.
  const std::shared_ptr<const size_t> filled_lists_;
};

}  // namespace lakevec
