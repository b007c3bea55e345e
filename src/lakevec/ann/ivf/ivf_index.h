// An open IVF payload of any of the four types. ivf_search.h does its searching. Thread-safe.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "lakevec/ann/core/index.h"
#include "lakevec/ann/ivf/ivf_payload.h"
#include "lakevec/ann/ivf/list_cache.h"
#include "lakevec/ann/scan/centroid_index.h"

namespace lakevec {

class IvfIndex final : public Index {
 public:
  IvfIndex(std::shared_ptr<const ByteSource> source, uint32_t ordinals);

  const IvfPayload& payload() const { return payload_; }
  size_t lists() const { return model_.lists(); }
  // Calls visit(list, ordinals) for each list, from several threads.
  void ForEachList(Context& context,
                   const std::function<void(uint32_t, std::span<const uint32_t>)>& visit) const;
  // Tries signs on a few lists, and returns the form in which searches like these are quicker.
  // neighbors[i] has the exact nearest rows of query i, nearest first.
  ScanCodes ChooseCodes(Context& context, Matrix queries,
                        std::span<const std::vector<Candidate>> neighbors) const;

  IndexFacts facts() const override;
  size_t MemoryBytes() const override;
  size_t max_width() const override { return lists(); }
  double Cost(size_t nprobe, double live_share) const override;
  SearchOutcome Search(Context& context, Matrix queries, const IndexSearch& search,
                       Shortlists& out) const override;
  void Trace(Context& context, Matrix queries, ScanCodes codes,
             std::span<SearchTrace> traces) const override;
  void Preload(Context& context, Matrix queries, const IndexSearch& search) const override;
  void Warm(Context& context, ScanCodes codes) const override;
  void CheckStructure(Context& context) const override;
  void CheckRows(Context& context, const Fetch& fetch) const override;

 private:
  Matrix RotateQueries(Context& context, Matrix queries, std::vector<float>& rotated) const;
  const ListCache& ListsWith(ScanCodes codes) const;
  std::vector<uint32_t> ListOfEachRow(Context& context) const;

  IvfPayload payload_;
  const IvfModel& model_;
  CentroidIndex centroids_;
  uint32_t ordinals_;
  // For bytes and for signs. Each is made when it is first used.
  mutable std::array<std::optional<ListCache>, 2> caches_;
  mutable std::array<std::once_flag, 2> cache_made_;
};

}  // namespace lakevec
