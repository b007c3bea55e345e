#include "lakevec/ann/train/assigner.h"

#include <algorithm>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

constexpr size_t kPoints = 9000;
constexpr size_t kCentroids = 512;

struct Outcome {
  bool skipped_groups;
  double exact_share;
};

Outcome Try(const std::vector<float>& values, size_t count = kCentroids) {
  const size_t dim = values.size() / kPoints;
  const Matrix points{values.data(), kPoints, dim};
  const Matrix centroids = points.Slice(0, count);
  const Matrix others = points.Slice(3000, 6000);
  const auto assign = [&](size_t threads) {
    Runtime runtime{ThreadPool(threads), MemoryBudget(1 << 30)};
    Context context(nullptr, runtime);
    const Assigner assigner(context, centroids, points.Slice(count, 3000), 100 * count, 0.99);
    return std::pair(assigner.skips_groups(), assigner.Assign(context, others));
  };
  const auto [skipped_groups, found] = assign(3);
  EXPECT_TRUE(found == assign(1).second);
  double exact = 0;
  for (size_t i = 0; i < others.rows; ++i) {
    Candidate best(INFINITY, 0);
    for (uint32_t c = 0; c < count; ++c) {
      best = std::min(best, Candidate(SquaredL2(others.row(i), centroids.row(c), dim), c));
    }
    exact += found[i].row() == best.row() ? 1 : 0;
  }
  return {skipped_groups, exact / static_cast<double>(others.rows)};
}

TEST(Assigner, SkipsGroupsOfDataOfFewDimensions) {
  const Outcome outcome = Try(Gaussian(kPoints * 3, 1));
  EXPECT_TRUE(outcome.skipped_groups);
  EXPECT_GE(outcome.exact_share, 0.98);
}

TEST(Assigner, NoVectorEndsInAnotherCluster) {
  constexpr size_t kDim = 128;
  constexpr size_t kClusters = 100;
  const std::vector<float> centers = Gaussian(kClusters * kDim, 2);
  std::vector<float> values = Gaussian(kPoints * kDim, 1);
  for (size_t i = 0; i < values.size(); ++i) values[i] += 2 * centers[i % centers.size()];
  const Matrix points{values.data(), kPoints, kDim};
  Context context;
  const Assigner assigner(context, points.Slice(0, kCentroids), points.Slice(kCentroids, 2000),
                          kPoints, 0.95);
  ASSERT_TRUE(assigner.skips_groups());
  const std::vector<Candidate> found = assigner.Assign(context, points);
  for (size_t i = 0; i < kPoints; ++i) ASSERT_EQ(found[i].row() % kClusters, i % kClusters);
}

TEST(Assigner, WhereSkippingWouldMissItIsExact) {
  const Outcome outcome = Try(Gaussian(kPoints * 128, 1));
  EXPECT_FALSE(outcome.skipped_groups);
  EXPECT_GE(outcome.exact_share, 0.999);
}

TEST(Assigner, TakesAnyNumberOfCentroids) {
  for (const size_t count : {1, 17, 300, 2409}) {
    EXPECT_GE(Try(Gaussian(kPoints * 5, 1), count).exact_share, 0.98) << count;
  }
}

TEST(Assigner, TellsApartCentroidsThatRoundAlike) {
  constexpr size_t kDim = 20;
  std::vector<float> values = Gaussian(kPoints * kDim, 1);
  for (size_t i = 0; i < values.size(); ++i) values[i] += i / kDim % 3 == 0 ? 1e4F : 0;
  EXPECT_GE(Try(values).exact_share, 0.98);
  for (float& value : values) value *= 1e11F;
  EXPECT_GE(Try(values).exact_share, 0.98);
  EXPECT_EQ(Try(std::vector<float>(kPoints * kDim, 7)).exact_share, 1);
}

}  // namespace
}  // namespace lakevec
