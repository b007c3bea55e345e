#include "lakevec/search/doubts.h"

#include <algorithm>
#include <vector>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

// Row i is at distance i + error(i).
template <typename Error>
std::vector<Candidate> RankedRows(uint32_t count, Error error) {
  std::vector<Candidate> rows;
  for (uint32_t i = 0; i < count; ++i) rows.emplace_back(static_cast<float>(i) + error(i), i);
  std::ranges::sort(rows, std::less());
  return rows;
}

std::vector<Candidate> ShiftedRows(uint32_t count, float shift) {
  return RankedRows(count, [&](uint32_t /*row*/) { return shift; });
}

TEST(Doubts, TheMoreCrowdedAMarginIsTheLessOfItTheLastHitMayUse) {
  const auto too_narrow = [](uint32_t count, float share_used) {
    const auto margin = static_cast<float>(count - 10);
    return MarginWasTooNarrow(ShiftedRows(count, 0), ShiftedRows(count, share_used * margin), 10,
                              12);
  };
  EXPECT_FALSE(too_narrow(20, 0.9F));
  EXPECT_FALSE(too_narrow(40, 0.4F));
  EXPECT_TRUE(too_narrow(40, 0.7F));
  EXPECT_FALSE(too_narrow(200, 0.2F));
  EXPECT_TRUE(too_narrow(200, 0.4F));
}

TEST(Doubts, CodesMisleadIfAThirdOfTheHitsAreOffByTheMargin) {
  const auto misled_if = [](uint32_t misjudged, float by) {
    const auto error = [&](uint32_t row) { return row < misjudged ? -by : 0; };
    return CodesMisled(ShiftedRows(30, 0), RankedRows(30, error), 10);
  };
  EXPECT_TRUE(misled_if(4, 20));
  EXPECT_FALSE(misled_if(3, 20));
  EXPECT_FALSE(misled_if(10, 10));
  EXPECT_FALSE(CodesMisled(ShiftedRows(10, 0), ShiftedRows(10, 50), 10));
}

}  // namespace
}  // namespace lakevec
