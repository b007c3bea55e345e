#include "lakevec/ann/ivf/probe_order.h"

#include <algorithm>

#include "lakevec/base/bitmap.h"
#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

// Each further ranking scores all centroids again, so it asks for this many times as many lists.
constexpr size_t kRankingGrowth = 3;

std::vector<std::vector<Candidate>> RankExactly(const CentroidIndex& centroids, size_t lists,
                                                Matrix queries, size_t count) {
  std::vector<Candidate> nearest(queries.rows * count, Candidate(0, 0));
  if (lists > 1) centroids.Nearest(queries, count, nearest);
  std::vector<std::vector<Candidate>> ranked(queries.rows);
  for (size_t q = 0; q < queries.rows; ++q) {
    ranked[q].assign(&nearest[q * count], &nearest[q * count] + count);
  }
  return ranked;
}

}  // namespace

std::vector<ProbeOrder> ProbeOrder::Rank(Context& context, const CentroidIndex& centroids,
                                         const ListCache& lists, Matrix queries, size_t count,
                                         Precision precision) {
  count = std::clamp<size_t>(count, 1, lists.size());
  std::vector<ProbeOrder> orders(queries.rows);
  const size_t grain = std::clamp(RoundUp(CeilDiv(queries.rows, context.threads()), kTileQueries),
                                  3 * kTileQueries, 16 * kTileQueries);
  context.ParallelRanges(queries.rows, grain, [&](size_t begin, size_t end) {
    const Matrix some = queries.Slice(begin, end);
    auto ranked = precision == Precision::kRough && lists.size() > 1
                      ? centroids.RankRoughly(some, count)
                      : RankExactly(centroids, lists.size(), some, count);
    for (size_t q = begin; q < end; ++q) {
      orders[q].centroids_ = &centroids;
      orders[q].lists_ = &lists;
      orders[q].asked_for_ = count;
      orders[q].query_ = queries.Slice(q, q + 1);
      orders[q].ranked_ = std::move(ranked[q - begin]);
    }
  });
  return orders;
}

// A longer ranking nearly always extends a shorter one. But since it need not, this appends exactly
// the lists that are new, so that none is probed twice or never.
void ProbeOrder::RankMore() {
  asked_for_ = std::min(lists_->size(), kRankingGrowth * asked_for_);
  const std::vector<Candidate> nearest = std::move(centroids_->RankRoughly(query_, asked_for_)[0]);
  Bitmap known(lists_->size());
  for (const Candidate list : ranked_) known.Set(list.row());
  std::ranges::copy_if(nearest, std::back_inserter(ranked_),
                       [&](Candidate list) { return !known.Test(list.row()); });
}

void ProbeOrder::Advance(Context& context, size_t width) {
  for (; width_ < width; ++width_) {
    const uint32_t list = (*this)[width_];
    const size_t rows = lists_->payload().list_rows(list);
    rows_ += rows;
    if (width_ >= first_promoted_ && width_ < first_promoted_ + promoted_) continue;
    filled_lists_ += rows > 0 ? 1 : 0;
    spread_sum_ += lists_->Spread(context, list);
  }
}

size_t ProbeOrder::Promote(std::span<const uint32_t> lists) {
  const float distance = At(width_).distance();
  Bitmap probed(lists_->size());
  for (const Candidate list : std::span(ranked_).first(width_)) probed.Set(list.row());
  std::vector<Candidate> promoted;
  for (const uint32_t list : lists) {
    if (list < lists_->size() && !probed.Test(list)) promoted.emplace_back(distance, list);
  }
  std::erase_if(ranked_, [&](Candidate list) {
    return !probed.Test(list.row()) && std::ranges::binary_search(lists, list.row());
  });
  ranked_.insert(ranked_.begin() + static_cast<ptrdiff_t>(width_), promoted.begin(),
                 promoted.end());
  first_promoted_ = width_;
  return promoted_ = promoted.size();
}

Frontier ProbeOrder::FrontierAt(size_t width) {
  return {.width = width - promoted_,
          .distance = At(std::min(width, lists_->size() - 1)).distance(),
          .halfway_distance = DistanceOfRank((width - promoted_) / 2 + 1),
          .spread = spread()};
}

}  // namespace lakevec
