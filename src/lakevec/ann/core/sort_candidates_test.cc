#include "lakevec/ann/core/sort_candidates.h"

#include <gtest/gtest.h>

#include <random>

namespace lakevec {
namespace {

TEST(SortCandidates, AgreesWithAComparisonSortForAnyLengthAndTies) {
  std::mt19937 random(1);
  const std::array<std::function<float()>, 4> kinds = {
      [&] { return std::normal_distribution<float>()(random); },
      [&] { return static_cast<float>(random() % 7); },
      [&] { return 1 + static_cast<float>(random() % 1000) * 1e-7F; },
      [&] { return std::array{NAN, -NAN, INFINITY, -0.0F, 0.0F, 1e-40F, -1e38F}[random() % 7]; },
  };
  for (const size_t count : {0, 1, 2, 3, 15, 16, 17, 128, 129, 1000, 16384, 16385}) {
    for (size_t trial = 0; trial < (count < 20 ? 200 : 8); ++trial) {
      std::vector<Candidate> all;
      all.reserve(count);
      for (size_t i = 0; i < count; ++i) all.emplace_back(kinds[trial % kinds.size()](), random());
      std::vector<Candidate> expected = all;
      std::ranges::sort(expected, std::less());
      SortCandidates(std::span(all));
      ASSERT_EQ(all, expected) << count << " " << trial;
    }
  }
}

}  // namespace
}  // namespace lakevec
