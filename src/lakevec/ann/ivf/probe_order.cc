#include "lakevec/ann/ivf/probe_order.h"

#include <algorithm>

#include "lakevec/base/bitmap.h"
#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

// Each further ranking sorts the nearer lists again, so it asks for this many times as many.
constexpr size_t kRankingGrowth = 3;

// Whether a query keeps its scores of all centroids, so that it need not compute them again to rank
// further. They may take four times the memory of the query. More would leave room for fewer
// queries in a batch, which then shares less of its reading.
bool KeepsScores(const ListCache& lists) {
  return lists.size() <= 4 * lists.payload().model()->dim;
}

}  // namespace

size_t ProbeOrder::MemoryBytes(const ListCache& lists, size_t ranked) {
  return std::min(ranked, lists.size()) * sizeof(Candidate) +
         (KeepsScores(lists) ? lists.size() * sizeof(float) : 0);
}

std::vector<ProbeOrder> ProbeOrder::Rank(Context& context, const CentroidIndex& centroids,
                                         const ListCache& lists, Matrix queries, size_t count,
                                         Precision precision) {
  count = std::clamp<size_t>(count, 1, lists.size());
  std::vector<ProbeOrder> orders(queries.rows);
  const size_t grain = std::clamp(RoundUp(CeilDiv(queries.rows, context.threads()), kTileQueries),
                                  3 * kTileQueries, 16 * kTileQueries);
  context.ParallelRanges(queries.rows, grain, [&](size_t begin, size_t end) {
    const Matrix some = queries.Slice(begin, end);
    const auto own = std::span(orders).subspan(begin, some.rows);
    for (size_t q = 0; q < some.rows; ++q) {
      own[q].centroids_ = &centroids;
      own[q].lists_ = &lists;
      own[q].asked_for_ = count;
      own[q].query_ = some.Slice(q, q + 1);
    }
    if (precision == Precision::kRough && lists.size() > 1) {
      centroids.ForEachScored(some, [&](size_t q, CentroidIndex::Scores scores) {
        own[q].ranked_ = centroids.RankRoughly(some.row(q), scores, count);
        if (count == lists.size() || !KeepsScores(lists)) return;
        own[q].scores_.assign(scores.values.begin(), scores.values.end());
        own[q].step_ = scores.step;
      });
      return;
    }
    std::vector<Candidate> nearest(some.rows * count, Candidate(0, 0));
    if (lists.size() > 1) centroids.Nearest(some, count, nearest);
    for (size_t q = 0; q < some.rows; ++q)
      own[q].ranked_.assign(&nearest[q * count], &nearest[q * count] + count);
  });
  return orders;
}

// A longer ranking nearly always extends a shorter one. But since it need not, this appends exactly
// the lists that are new, so that none is probed twice or never.
void ProbeOrder::RankMore() {
  asked_for_ = std::min(lists_->size(), kRankingGrowth * asked_for_);
  Bitmap known(lists_->size());
  for (const Candidate list : ranked_) known.Set(list.row());
  const auto append_new = [&](size_t /*query*/, CentroidIndex::Scores scores) {
    std::ranges::copy_if(centroids_->RankRoughly(query_.data, scores, asked_for_),
                         std::back_inserter(ranked_),
                         [&](Candidate list) { return !known.Test(list.row()); });
  };
  if (scores_.empty()) {
    centroids_->ForEachScored(query_, append_new);
  } else {
    append_new(0, {scores_, step_});
  }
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
