#include "lakevec/ann/train/centroid_groups.h"

#include <algorithm>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

TEST(CentroidGroups, HoldEachCentroidOnceAndGatherNearOnes) {
  constexpr size_t kCount = 250;
  constexpr size_t kDim = 2;
  const std::vector<float> values = Gaussian(kCount * kDim, 1);
  const Matrix centroids{values.data(), kCount, kDim};
  const auto error_of = [&](const CentroidGroups& groups) {
    const std::vector<float> means = groups.Means(centroids);
    float error = 0;
    for (size_t group = 0; group < groups.count(); ++group) {
      for (const uint32_t member : groups[group]) {
        error += SquaredL2(centroids.row(member), &means[group * kDim], kDim);
      }
    }
    return error;
  };
  const CentroidGroups consecutive(kCount, 16);
  CentroidGroups groups = consecutive;
  Context context;
  for (int round = 0; round < 6; ++round) groups.Improve(context, centroids);
  EXPECT_TRUE(std::ranges::is_permutation(groups.order, consecutive.order));
  EXPECT_EQ(groups[15].size(), 10);
  EXPECT_LT(error_of(groups), error_of(consecutive) / 3);
}

}  // namespace
}  // namespace lakevec
