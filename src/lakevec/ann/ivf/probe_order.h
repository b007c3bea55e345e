// One query's lists in the order in which it probes them, nearest centroid first. Most queries need
// only the first few, so the others are ranked when they are asked for. For one thread at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "lakevec/ann/core/stopping_rule.h"
#include "lakevec/ann/ivf/list_cache.h"
#include "lakevec/ann/scan/centroid_index.h"

namespace lakevec {

class ProbeOrder {
 public:
  // Whether the lists must be in their exact order, as for a caller's own nprobe, which other
  // engines would take to mean just those lists.
  enum class Precision { kExact, kRough };

  // Ranks about `count` lists for each query. The queries are in the model's space. They,
  // `centroids` and `lists` must outlive the result.
  static std::vector<ProbeOrder> Rank(Context& context, const CentroidIndex& centroids,
                                      const ListCache& lists, Matrix queries, size_t count,
                                      Precision precision);

  // The memory of one query's order, once it has ranked this many of `lists`.
  static size_t MemoryBytes(const ListCache& lists, size_t ranked);

  // The list at `position`, counting from 0.
  uint32_t operator[](size_t position) { return At(position).row(); }

  // The lists probed so far, and the rows in them.
  size_t width() const { return width_; }
  size_t rows() const { return rows_; }
  // Their mean spread: see ListCache::Spread.
  float spread() const {
    return static_cast<float>(spread_sum_ / static_cast<double>(filled_lists_));
  }
  // Records that the first `width` lists have been probed.
  void Advance(Context& context, size_t width);

  // Puts those of `lists` that are not yet probed next in the order, and returns how many
  // those are. `lists` is ascending. They do not move the frontier. Call it at most once.
  size_t Promote(std::span<const uint32_t> lists);

  // The width of the frontier once the list at `position` is probed. A promoted list does not
  // widen it.
  uint32_t RankAt(size_t position) const {
    if (position < first_promoted_) return position + 1;
    return std::max(position + 1, first_promoted_ + promoted_) - promoted_;
  }

  // The distance to the centroid of that rank, from 1. Promoted lists have no rank of their own.
  float DistanceOfRank(uint32_t rank) {
    return At(rank <= first_promoted_ ? rank - 1 : rank - 1 + promoted_).distance();
  }

  // The frontier of a search of `width` lists. Beyond width() it is a forecast, which assumes that
  // the further lists have the same spread.
  Frontier FrontierAt(size_t width);

 private:
  Candidate At(size_t position) {
    while (position >= ranked_.size()) RankMore();
    return ranked_[position];
  }
  void RankMore();

  const CentroidIndex* centroids_ = nullptr;
  const ListCache* lists_ = nullptr;
  Matrix query_;
  std::vector<Candidate> ranked_;
  std::vector<float> scores_;  // With `step_`, the query's CentroidIndex::Scores, if they are kept.
  float step_ = 0;
  size_t asked_for_ = 0;  // The number of lists that the last ranking was to give.
  size_t width_ = 0;
  size_t rows_ = 0;
  size_t first_promoted_ = 0;  // A position in `ranked_`.
  size_t promoted_ = 0;
  size_t filled_lists_ = 0;
  double spread_sum_ = 0;
};

}  // namespace lakevec
