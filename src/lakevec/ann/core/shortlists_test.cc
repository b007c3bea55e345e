#include "lakevec/ann/core/shortlists.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

namespace lakevec {
namespace {

// Rows 0 to count - 1 in a random order, with many equal distances.
std::vector<Candidate> RandomCandidates(size_t count, std::mt19937& random) {
  std::vector<Candidate> all;
  all.reserve(count);
  for (uint32_t row = 0; row < count; ++row) {
    all.emplace_back(static_cast<float>(random() % 200) - 50, row);
  }
  std::ranges::shuffle(all, random);
  return all;
}

std::vector<Candidate> OfferAll(Shortlists& lists, std::span<const Candidate> all) {
  for (const Candidate candidate : all) lists.Offer(0, candidate);
  return lists.Take(0);
}

TEST(Shortlists, KeepTheNearestWhateverTheOrderOfOffers) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Candidate> all = RandomCandidates(random() % 300, random);
    Shortlists lists(1, 1 + random() % 40);
    const std::vector<Candidate> found = OfferAll(lists, all);
    std::ranges::sort(all, std::less());
    all.resize(std::min(all.size(), lists.capacity()));
    ASSERT_EQ(found, all);
  }
}

TEST(Shortlists, ARowThatIsOfferedAgainKeepsItsLesserDistance) {
  std::mt19937 random(5);
  for (int trial = 0; trial < 200; ++trial) {
    const std::vector<Candidate> first = RandomCandidates(random() % 100, random);
    const std::vector<Candidate> again = RandomCandidates(random() % 100, random);
    Shortlists lists(1, 1 + random() % 40);
    for (const Candidate candidate : first) lists.Offer(0, candidate);
    lists.OfferAgain(0, again);

    std::vector<Candidate> all = first;
    all.insert(all.end(), again.begin(), again.end());
    std::ranges::sort(all, std::less());
    std::set<uint32_t> seen;
    std::vector<Candidate> expected;
    for (const Candidate candidate : all) {
      if (expected.size() < lists.capacity() && seen.insert(candidate.row()).second)
        expected.push_back(candidate);
    }
    ASSERT_EQ(lists.Take(0), expected);
  }
}

TEST(Shortlists, AMarginAlsoKeepsWhatLiesCloseBehindTheLastHit) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Candidate> all = RandomCandidates(300, random);
    const RerankMargin margin{.k = 1 + random() % 5, .fixed = static_cast<float>(random() % 150)};
    Shortlists lists(1, margin.k + random() % 5);
    lists.Widen(0, margin);
    const std::vector<Candidate> found = OfferAll(lists, all);
    std::ranges::sort(all, std::less());
    const float limit = all[margin.k - 1].distance() + margin.fixed;
    const size_t within =
        std::ranges::upper_bound(all, Candidate(limit, 0), std::less()) - all.begin();
    all.resize(std::clamp(within, lists.capacity(), Shortlists::kMaxGrowth * lists.capacity()));
    ASSERT_EQ(found, all);
  }
}

TEST(Shortlists, CountGroupsAndKeepAFewRowsOfEach) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Candidate> all = RandomCandidates(300, random);
    const uint32_t group_size = 1 + random() % 60;
    const RowGroups groups{[&](uint32_t row) { return row / group_size; }, 1 + random() % 4};
    Shortlists lists(1, 1 + random() % 10, &groups);
    const std::vector<Candidate> found = OfferAll(lists, all);
    std::ranges::sort(all, std::less());
    std::vector<Candidate> expected;
    std::map<uint32_t, size_t> rows_of_group;
    for (size_t i = 0; i < all.size() && rows_of_group.size() < lists.capacity(); ++i) {
      if (++rows_of_group[all[i].row() / group_size] <= groups.rows_each) {
        expected.push_back(all[i]);
      }
    }
    ASSERT_EQ(found, expected);
  }
}

TEST(Shortlists, WithdrawRemovesOnlyTheRowsOfAnUnsettledSearch) {
  Shortlists lists(1, 3);
  lists.Offer(0, {5, 0}, /*found_at=*/1);
  lists.Settle(0);
  lists.Offer(0, {1, 1}, /*found_at=*/1);
  lists.Offer(0, {2, 2}, /*found_at=*/2);
  EXPECT_EQ(lists.bound(0), 5);
  lists.Withdraw(0);
  lists.Offer(0, {9, 3});
  EXPECT_EQ(lists.Take(0), (std::vector<Candidate>{{5, 0}, {9, 3}}));
}

}  // namespace
}  // namespace lakevec
