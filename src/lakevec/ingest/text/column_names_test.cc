#include "lakevec/ingest/text/column_names.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

TEST(NumberedColumnsTest, ComeInTheOrderOfTheirNumbersWhateverTheirPlaces) {
  std::mt19937 random(1);
  for (const std::string stem : {"", "V", "dim_", "emb.", "Text Embedding "}) {
    for (const int first : {0, 1}) {
      std::vector<std::string> names = {"id", "line2"};
      for (int i = 0; i < 12; ++i) names.push_back(stem + std::to_string(first + i));
      std::ranges::shuffle(names, random);
      const std::vector<NumberedColumns> found = FindNumberedColumns(names);
      ASSERT_EQ(found.size(), 1U) << stem;
      ASSERT_EQ(found[0].columns.size(), 12U);
      EXPECT_TRUE(found[0].sound_like_dimensions());
      for (int i = 0; i < 12; ++i) {
        EXPECT_EQ(names[found[0].columns[i]], stem + std::to_string(first + i));
      }
    }
  }
}

TEST(NumberedColumnsTest, MustBeConsecutiveFromZeroOrOne) {
  for (const char* names : {"d0", "d0,d2", "d2,d3", "d1,d01", "2024,2025", "a0,b1"}) {
    EXPECT_THAT(FindNumberedColumns(SplitText(names, ',')), testing::IsEmpty()) << names;
  }
  EXPECT_EQ(FindNumberedColumns(SplitText("v[0],v[1]", ',')).at(0).stem, "v");
  EXPECT_FALSE(FindNumberedColumns(SplitText("q1,q2", ',')).at(0).sound_like_dimensions());
}

}  // namespace
}  // namespace lakevec
