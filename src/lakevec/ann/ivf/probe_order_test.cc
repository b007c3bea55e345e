#include "lakevec/ann/ivf/probe_order.h"

#include "lakevec/ann/testing.h"

namespace lakevec {
namespace {

// With the fewer lists a query keeps its scores of the centroids, and with the more it computes
// them again for each further ranking.
TEST(ProbeOrder, RankingInStepsGivesEveryListOnceNearestFirst) {
  constexpr size_t kRows = 8000;
  constexpr size_t kQueries = 7;
  Context context;
  const ArrayReader reader(Gaussian(kRows * kDim, 1));
  const std::vector<float> values = Gaussian(kQueries * kDim, 2);
  const Matrix queries{values.data(), kQueries, kDim};
  for (const size_t count : {4 * kDim, 20 * kDim}) {
    const Built built = BuildUncalibrated(context, reader, {.lists = count});
    const IvfModel& model = *built.ivf().payload().model();
    ASSERT_EQ(model.lists(), count);
    const CentroidIndex centroids(Metric::kL2, model.centroid_matrix());
    const ListCache lists(built.ivf().payload(), kRows, ScanCodes::kBytes);
    std::vector<ProbeOrder> orders =
        ProbeOrder::Rank(context, centroids, lists, queries, 2, ProbeOrder::Precision::kRough);
    for (size_t q = 0; q < kQueries; ++q) {
      std::vector<float> ascending;
      for (size_t list = 0; list < count; ++list)
        ascending.push_back(SquaredL2(queries.row(q), model.centroid(list), kDim));
      const std::vector<float> by_list = ascending;
      std::ranges::sort(ascending);
      Bitmap seen(count);
      for (uint32_t at = 0; at < count; ++at) {
        const uint32_t list = orders[q][at];
        seen.Set(list);
        ASSERT_NEAR(by_list[list], ascending[at], 0.05 * ascending[at]) << count << " " << at;
        ASSERT_NEAR(orders[q].DistanceOfRank(at + 1), by_list[list], 0.05 * by_list[list]);
      }
      EXPECT_EQ(seen.count(), count);
    }
  }
}

}  // namespace
}  // namespace lakevec
