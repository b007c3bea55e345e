#include "lakevec/ann/train/assigner.h"

#include "lakevec/ann/train/kmeans.h"
#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

constexpr size_t kPoints = 9000;
constexpr size_t kCentroids = 512;

struct Outcome {
  bool used_pivots;
  double exact_share;
};

Outcome Try(size_t dim) {
  const std::vector<float> values = Gaussian(kPoints * dim, 1);
  const Matrix points{values.data(), kPoints, dim};
  const Matrix centroids = points.Slice(0, kCentroids);
  const Matrix others = points.Slice(2000, 5000);
  const auto assign = [&](size_t threads) {
    Runtime runtime{ThreadPool(threads), MemoryBudget(1 << 30)};
    Context context(nullptr, runtime);
    const Assigner assigner(context, centroids, points.Slice(kCentroids, 2000), kPoints, 0.99,
                            TrainKMeans);
    return std::pair(assigner.uses_pivots(), assigner.Assign(context, others));
  };
  const auto [used_pivots, found] = assign(3);
  EXPECT_TRUE(found == assign(1).second);
  double exact = 0;
  for (size_t i = 0; i < others.rows; ++i) {
    Candidate best(INFINITY, 0);
    for (uint32_t c = 0; c < kCentroids; ++c) {
      best = std::min(best, Candidate(SquaredL2(others.row(i), centroids.row(c), dim), c));
    }
    exact += found[i].row() == best.row() ? 1 : 0;
  }
  return {used_pivots, exact / static_cast<double>(others.rows)};
}

TEST(Assigner, PivotsServeDataOfFewDimensions) {
  const Outcome outcome = Try(3);
  EXPECT_TRUE(outcome.used_pivots);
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
                          kPoints, 0.95, TrainKMeans);
  ASSERT_TRUE(assigner.uses_pivots());
  const std::vector<Candidate> found = assigner.Assign(context, points);
  for (size_t i = 0; i < kPoints; ++i) ASSERT_EQ(found[i].row() % kClusters, i % kClusters);
}

TEST(Assigner, WherePivotsWouldMissItIsExact) {
  const Outcome outcome = Try(32);
  EXPECT_FALSE(outcome.used_pivots);
  EXPECT_GE(outcome.exact_share, 0.999);
}

}  // namespace
}  // namespace lakevec
