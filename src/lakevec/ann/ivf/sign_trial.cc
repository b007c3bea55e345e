#include "lakevec/ann/ivf/sign_trial.h"

#include <algorithm>
#include <atomic>

#include "lakevec/ann/core/calibration.h"
#include "lakevec/ann/ivf/probe_order.h"

namespace lakevec {
namespace {

// With fewer dimensions, a row's signs and their two factors are hardly smaller than its bytes.
constexpr size_t kMinSignDims = 48;
// The bytes of a smaller index stay in the CPU's cache, where tiles are quick even for one query.
constexpr size_t kMinBytesForSigns = 2 << 20;

constexpr size_t kTrialQueries = 64;
constexpr size_t kTrialListsPerQuery = 3;
constexpr double kTrialRecall = 0.95;
// A search for ten hits ends with a bound at about this neighbour, by the codes' precision.
constexpr size_t kBoundForFineCodes = 12;
constexpr size_t kBoundForCoarseCodes = 30;

// If this share of the scanned rows must be scored, a large batch scans about half as fast as with
// tiles, but a few queries at a time still scan twice as fast.
constexpr double kMostScoredShare = 0.08;

// The fixed width that finds kTrialRecall of the queries' hits.
size_t WidthNeeded(std::span<ProbeOrder> orders, std::span<const uint32_t> list_of,
                   std::span<const std::vector<Candidate>> neighbors) {
  std::vector<size_t> widths;
  for (size_t q = 0; q < orders.size(); ++q) {
    for (const Candidate hit : std::span(neighbors[q]).first(kMinHitsJudged)) {
      size_t at = 0;
      while (orders[q][at] != list_of[hit.row()]) ++at;
      widths.push_back(at + 1);
    }
  }
  std::ranges::sort(widths);
  return widths[static_cast<size_t>(kTrialRecall * static_cast<double>(widths.size()))];
}

size_t CountFloorsWithin(Context& context, const SignedRows& rows, const SignQueries& queries,
                         uint32_t query, float bound) {
  SignedRows::PreparedQueries prepared{};
  rows.Prepare(context, queries, {&query, 1}, SignDeviations(kTrialRecall), 0, prepared);
  const Tile all = rows.blocks().TileAt(0, rows.blocks().padded_rows());
  std::vector<float> scores(all.blocks * kBlockRows);
  std::vector<PassedRows> passed(all.blocks);
  BestKernels().score_signs(prepared.floors.data(), 1, all, scores.data(), 0, passed.data());
  return std::ranges::count_if(scores, [&](float floor) { return floor <= bound; });
}

}  // namespace

bool SignsMayPay(const IndexFacts& index) {
  return index.dim >= kMinSignDims && index.dim <= kMaxSignDims &&
         index.rows * index.dim >= kMinBytesForSigns;
}

bool SignsPay(Context& context, const CentroidIndex& centroids, const ListCache& lists,
              std::span<const uint32_t> list_of, Matrix queries,
              std::span<const std::vector<Candidate>> neighbors) {
  queries.rows = std::min(queries.rows, kTrialQueries);
  std::vector<ProbeOrder> orders = ProbeOrder::Rank(context, centroids, lists, queries,
                                                    lists.size(), ProbeOrder::Precision::kRough);
  // A search goes somewhat further than a fixed width would.
  const size_t width = std::min(NextWidth(WidthNeeded(orders, list_of, neighbors)), lists.size());
  const ListQueries rounded = lists.Round(context, queries, 0, queries.rows);
  const size_t last =
      HasCoarseCodes(lists.payload().model()->type()) ? kBoundForCoarseCodes : kBoundForFineCodes;
  std::atomic<size_t> scanned = 0;
  std::atomic<size_t> scored = 0;
  context.ParallelFor(queries.rows, [&](size_t q) {
    // The queries take turns, so that lists of all ranks are tried equally often.
    const size_t stride = CeilDiv(width, kTrialListsPerQuery);
    for (size_t at = q * stride / queries.rows; at < width; at += stride) {
      if (lists.payload().list_rows(orders[q][at]) == 0) continue;
      const std::shared_ptr<const PackedList> list = lists.Get(context, orders[q][at]);
      scanned += list->ordinals.size();
      scored += CountFloorsWithin(context, std::get<SignedRows>(list->rows),
                                  std::get<SignQueries>(rounded.rounded), q,
                                  neighbors[q][last - 1].distance());
    }
  });
  return static_cast<double>(scored) <= kMostScoredShare * static_cast<double>(scanned);
}

}  // namespace lakevec
