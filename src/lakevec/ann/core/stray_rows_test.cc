#include "lakevec/ann/core/stray_rows.h"

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

TEST(StrayRows, AreTheWorstOfAFewThatLieFarBeyondTheMedian) {
  std::vector<Candidate> errors;
  for (uint32_t row = 0; row < 200'000; ++row) errors.emplace_back(row == 7 ? 4 : 1, row);
  EXPECT_THAT(FindStrayRows(errors), testing::IsEmpty());

  errors[40] = {1e6, 40};
  errors[3] = {5, 3};
  EXPECT_THAT(FindStrayRows(errors), testing::ElementsAre(3, 40));

  for (uint32_t row = 1000; row < 2500; ++row) errors[row] = {static_cast<float>(row), row};
  const std::vector<uint32_t> strays = FindStrayRows(errors);
  ASSERT_EQ(strays.size(), 1024);
  EXPECT_EQ(strays[1], 2500 - 1023);

  for (uint32_t row = 2500; row < 4000; ++row) errors[row] = {static_cast<float>(row), row};
  EXPECT_THAT(FindStrayRows(errors), testing::ElementsAre(40));
}

TEST(StrayRows, OneRowOrExactRowsHaveNone) {
  EXPECT_THAT(FindStrayRows({{5, 0}}), testing::IsEmpty());
  EXPECT_THAT(FindStrayRows({{0, 0}, {0, 1}, {1, 2}}), testing::IsEmpty());
}

}  // namespace
}  // namespace lakevec
