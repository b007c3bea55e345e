#include "lakevec/search/policy.h"

#include <gtest/gtest.h>

#include <bit>
#include <random>

namespace lakevec {
namespace {

SearchGoal TenOf(size_t live, std::optional<size_t> nprobe = std::nullopt) {
  return {10, 0.95, nprobe, {live, 100'000}};
}

TEST(Policy, PlansRounds) {
  struct Case {
    const char* name;
    SearchGoal goal;
    RoundPlan expected;
  };
  const std::vector<Case> cases = {
      {"nothing is rejected", TenOf(100'000), {kFirstRound}},
      {"the caller chose nprobe", TenOf(50'000, 8), {kFirstRound}},
      {"an exact round counts nothing", TenOf(50'000), {kExactRound}},
      {"few are rejected, and all are kept", TenOf(99'990), {kFirstRound, 10, 1, 1}},
      {"a fifth is rejected", TenOf(80'000), {kFirstRound, 142, 7, 1}},
      {"half is rejected, and sampled", TenOf(50'000), {kFirstRound, 45, 25, 4}},
      {"a short later round", TenOf(50'000), {32, 160, 16, 1}},
      {"a long later round is sampled", TenOf(50'000), {64, 48, 32, 4}},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(PlanRound(c.goal, c.expected.rank_needed), c.expected) << c.name;
  }
}

TEST(Policy, ChoosesTheNextRank) {
  const RoundPlan first{kFirstRound, 45, 25, 4};
  const RoundPlan later{64, 48, 32, 4};
  struct Case {
    const char* name;
    SearchGoal goal;
    RoundPlan round;
    RoundFindings found;
    std::optional<size_t> expected;
  };
  const std::vector<Case> cases = {
      {"as many in front as expected", TenOf(50'000), first, {10, 45, 6}, {}},
      {"more in front", TenOf(50'000), first, {10, 45, 7}, 128},
      {"all that were kept are in front", TenOf(50'000), first, {10, 45, 45}, 2048},
      {"too few hits", TenOf(50'000), first, {9, 5}, 128},
      {"too few hits again", TenOf(50'000), later, {9, 0}, 256},
      {"hits cluster in one level", TenOf(50'000), first, {10, 45, 1, true}, 16},
      {"which a later round allows for", TenOf(50'000), later, {10, 45, 1, true}, {}},
      {"a given nprobe is trusted", TenOf(50'000, 8), {}, {10, 0, 0, true}, {}},
      {"unless it finds too few", TenOf(50'000, 8), {}, {3}, 64},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(NextRankNeeded(c.goal, c.round, c.found), c.expected) << c.name;
  }
}

// Otherwise a search could go round for ever.
TEST(Policy, EachRoundNeedsAHigherRankThanTheLast) {
  std::mt19937 random(11);
  for (int trial = 0; trial < 2000; ++trial) {
    const SearchGoal goal{1 + random() % 200, 0.95, std::nullopt, {1 + random() % 99'999, 100'000}};
    const RoundPlan round = PlanRound(goal, trial % 2 == 0 ? 0 : size_t{1} << random() % 16);
    const size_t rejected = random() % (round.rejected_kept + 1);
    const auto next = NextRankNeeded(
        goal, round,
        {random() % (2 * goal.k), rejected, random() % (rejected + 1), trial % 3 == 0});
    if (!next) continue;
    ASSERT_GT(*next, round.rank_needed);
    ASSERT_TRUE(std::has_single_bit(*next));
  }
}

TEST(Policy, AsksEachLevelForItsShareOfTheHits) {
  struct Case {
    const char* name;
    RowCounts level;
    size_t rank_needed;
    bool is_graph;
    LevelTarget expected;
  };
  const std::vector<Case> cases = {
      {"rejected rows double the rank", {50'000, 100'000}, kFirstRound, false, {20, 0.95}},
      {"but not for a graph", {50'000, 100'000}, kFirstRound, true, {10, 0.95}},
      {"a tenth of the bucket", {5000, 10'000}, kFirstRound, false, {2, 0.95}},
      {"a quarter of a hit may miss twice as much", {1250, 1250}, kFirstRound, false, {1, 0.9}},
      {"lenience has a limit", {5, 5}, kFirstRound, false, {1, 0.875}},
      {"a later round asks all levels alike", {5, 5}, 64, false, {64, 0.95}},
  };
  for (const Case& c : cases) {
    const LevelTarget target = ChooseLevelTarget(TenOf(50'000), c.level, c.rank_needed, c.is_graph);
    EXPECT_EQ(target.k, c.expected.k) << c.name;
    EXPECT_NEAR(target.recall, c.expected.recall, 1e-12) << c.name;
  }
}

TEST(Policy, NoticesALevelWithTooManyHits) {
  EXPECT_FALSE(HoldsTooManyHits(TenOf(100'000), {20'000, 20'000}, 5));
  EXPECT_TRUE(HoldsTooManyHits(TenOf(100'000), {20'000, 20'000}, 6));
  EXPECT_FALSE(HoldsTooManyHits(TenOf(100'000), {10, 10}, 10));  // It is searched in full anyway.
}

TEST(Policy, ScalesAGivenNprobeWithinTheIndex) {
  EXPECT_EQ(ScaleGivenNprobe(TenOf(50'000, 8), kFirstRound, 100), 8);
  EXPECT_EQ(ScaleGivenNprobe(TenOf(50'000, 8), 64, 100), 48);
  EXPECT_EQ(ScaleGivenNprobe(TenOf(50'000, 8), 256, 100), 100);
  EXPECT_EQ(ScaleGivenNprobe(TenOf(50'000, ~size_t{0}), 256, 100), 100);
}

TEST(Policy, ALaterRoundIsQuickerToScan) {
  EXPECT_TRUE(IsScanCheaper({}, 20, 999, 1000));
  EXPECT_FALSE(IsScanCheaper({}, 20, 1000, 1000));
  EXPECT_TRUE(IsScanCheaper({64, 30}, 20, 2399, 1000));
  EXPECT_FALSE(IsScanCheaper({64, 30}, 20, 2400, 1000));
}

TEST(Policy, ASmallLevelGetsFewerSparePlaces) {
  EXPECT_EQ(ShortlistForLevel(10, 50, 0.9), 50);
  EXPECT_EQ(ShortlistForLevel(10, 50, 0.025), 20);
  EXPECT_EQ(ShortlistForLevel(10, 10, 1), 10);
}

}  // namespace
}  // namespace lakevec
