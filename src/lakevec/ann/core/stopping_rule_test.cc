#include "lakevec/ann/core/stopping_rule.h"

#include <array>
#include <cmath>
#include <vector>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

TEST(Standing, CountsOnlyTheHitsThatThisIndexFound) {
  const std::vector<Shortlists::Entry> sorted = {{{1, 0}, 1},
                                                 {{2, 1}, /*found_at=*/0},
                                                 {{3, 2}, 9, /*leads_group=*/false},
                                                 {{4, 3}, 4},
                                                 {{5, 4}, 7}};
  const auto ten_times = [](uint32_t width) { return 10.0F * static_cast<float>(width); };
  const Standing standing = StandingOf(sorted, 3, 0, ten_times);
  EXPECT_EQ(standing.distance, 4);
  EXPECT_EQ(standing.count, 3);
  EXPECT_EQ(standing.mean_found_at, 2.5);
  EXPECT_EQ(standing.mean_centroid_distance, 25);

  EXPECT_EQ(StandingOf(sorted, 1, 5).distance, 5);
  EXPECT_TRUE(std::isinf(StandingOf(sorted, 5, 0).distance));
  EXPECT_EQ(StandingOf(std::span(sorted).subspan(1, 1), 1, 0, ten_times).mean_centroid_distance,
            10);
}

TEST(StoppingRule, EachSignOfMoreHitsLowersAnIvfConfidence) {
  constexpr std::array kQuery = {0.6F, 0.8F};
  constexpr Frontier kFrontier{
      .width = 20, .distance = 1, .halfway_distance = 0.9F, .spread = 0.5F};
  constexpr Standing kStanding{
      .distance = 0.4F, .mean_found_at = 4, .mean_centroid_distance = 0.7F, .count = 10};
  for (const Metric metric : {Metric::kL2, Metric::kCosine, Metric::kInnerProduct}) {
    const StoppingRule rule(IndexType::kIvfSq, metric, kQuery);
    const auto ratio_after = [&](auto change) {
      Frontier frontier = kFrontier;
      Standing standing = kStanding;
      change(frontier, standing);
      return rule.Confidence(frontier, standing) / rule.Confidence(kFrontier, kStanding);
    };
    EXPECT_LT(ratio_after([](Frontier&, Standing& s) { s.distance = 0.5F; }), 1);
    EXPECT_LT(ratio_after([](Frontier&, Standing& s) { s.mean_found_at = 8; }), 1);
    EXPECT_LT(ratio_after([](Frontier&, Standing& s) { s.mean_centroid_distance = 0.9F; }), 1);
    EXPECT_LT(ratio_after([](Frontier&, Standing& s) { s.count = 2; }), 1);
    EXPECT_EQ(ratio_after([](Frontier&, Standing& s) { s.distance = Standing().distance; }), 0);
    const double among_equals = ratio_after([](Frontier& f, Standing&) { f.halfway_distance = 1; });
    EXPECT_THAT(among_equals, testing::AllOf(testing::Gt(0), testing::Lt(1)));
  }
}

TEST(StoppingRule, ABeamIsSurerTheFartherItsMiddleLiesBeyondTheHits) {
  constexpr std::array kQuery = {0.6F, 0.8F};
  for (const Metric metric : {Metric::kL2, Metric::kInnerProduct}) {
    const auto confidence = [&](float hit, float middle, float mean_found_at = 8) {
      return StoppingRule(IndexType::kDiskAnn, metric, kQuery)
          .Confidence({.width = 60, .distance = middle + 1, .halfway_distance = middle},
                      {.distance = hit, .mean_found_at = mean_found_at, .count = 10});
    };
    const float hit = metric == Metric::kL2 ? 2 : -2;
    EXPECT_GT(confidence(hit, hit + 1), confidence(hit, hit + 0.2F));
    EXPECT_GT(confidence(hit, hit + 0.2F), confidence(hit, hit + 0.2F, 16));
    EXPECT_GT(confidence(hit, hit - 1), 0);
    EXPECT_EQ(confidence(0, 1), confidence(hit, hit + 100));
    EXPECT_EQ(confidence(0, 0), confidence(hit, hit));
  }
}

TEST(StoppingRule, ABeamIsLessSureTheMoreItsCodesErr) {
  constexpr std::array kQuery = {0.6F, 0.8F};
  const auto confidence = [&](float bias, float noise) {
    const Frontier frontier{.width = 60,
                            .distance = 3,
                            .halfway_distance = 2.5F,
                            .code_bias = bias,
                            .code_noise = noise};
    return StoppingRule(IndexType::kDiskAnn, Metric::kL2, kQuery)
        .Confidence(frontier, {.distance = 2, .mean_found_at = 8, .count = 10});
  };
  EXPECT_LT(confidence(0, 0.5F), confidence(0, 0.1F));
  EXPECT_LT(confidence(-2, 0.5F), confidence(0, 0.5F));
  EXPECT_GT(confidence(-2, 0.5F), 0);
  EXPECT_EQ(confidence(0, 0), confidence(0, 0.01F));
}

}  // namespace
}  // namespace lakevec
