#include "lakevec/ingest/text/survey.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace lakevec {
namespace {

// A `delimiter` of zero means JSON.
TextStyle Surveyed(const std::vector<std::string>& cells, char delimiter = '\t') {
  const ReadOptions options;
  ColumnSurvey survey(options, delimiter == 0);
  for (const std::string& cell : cells) survey.Add({cell, true});
  return survey.Conclude(delimiter, 0);
}

TEST(ColumnSurveyTest, InfersTheTypeAndTheKeyTypeInAnyOrderOfRows) {
  struct {
    std::vector<std::string> cells;
    const char* type;
    const char* key_type;
  } cases[] = {
      {{"1", "-2", "3"}, "BIGINT", "BIGINT"},
      {{"1", "NA", "3"}, "BIGINT", "STRING"},
      {{"1", "007", "3"}, "STRING", "STRING"},
      {{"1.0", "2.0"}, "DOUBLE", "BIGINT"},
      {{"1.1", "1.10", "2"}, "DOUBLE", "STRING"},
      {{"1", "9223372036854775808"}, "STRING", "STRING"},
      {{"true", "FALSE"}, "BOOLEAN", "STRING"},
      {{"2026-01-31", "2026-02-01"}, "DATE", "DATE"},
      {{"31.01.2026", "01.02.2026 17:00"}, "TIMESTAMP(6)", "STRING"},
      {{"10.11.12", "10.11.13"}, "STRING", "STRING"},
      {{"1", "2", "x"}, "STRING", "STRING"},
      {{"$1.5", "-$2", "3"}, "DOUBLE", "STRING"},
      {{"$1", "€2"}, "STRING", "STRING"},
      {{"\uFF11\uFF12", "3"}, "BIGINT", "BIGINT"},
  };
  std::mt19937 random(1);
  for (auto& [cells, type, key_type] : cases) {
    for (int round = 0; round < 10; ++round) {
      std::ranges::shuffle(cells, random);
      const TextStyle style = Surveyed(cells);
      EXPECT_EQ(style.type.value().ToString(), type) << cells[0];
      EXPECT_EQ(style.key_type.ToString(), key_type) << cells[0];
    }
  }
  EXPECT_FALSE(Surveyed({}).type.has_value());
}

TEST(ColumnSurveyTest, OneCellSettlesTheMarkOrTheOrderForAll) {
  EXPECT_EQ(Surveyed({"1,234"}).decimal_mark, 0);
  EXPECT_EQ(Surveyed({"1,234", "1,5"}).decimal_mark, ',');
  EXPECT_EQ(Surveyed({"1,234", "1.5"}).decimal_mark, '.');
  EXPECT_NE(Surveyed({"1,5"}, ',').ambiguity, "");
  EXPECT_EQ(Surveyed({"01/02/2026"}).date_order, DateOrder::kUnknown);
  EXPECT_EQ(Surveyed({"01/02/2026", "13/02/2026"}).date_order, DateOrder::kDayFirst);
  EXPECT_EQ(Surveyed({"01/02/2026", "02/13/2026"}).date_order, DateOrder::kMonthFirst);
}

TEST(ColumnSurveyTest, SaysWhyNumbersOrDatesAreText) {
  EXPECT_EQ(Surveyed({"1", "#DIV/0!", "3"}).why_text, "'#DIV/0!' is not a plain number");
  EXPECT_EQ(Surveyed({"1 kg", "2 kg"}).why_text, "'1 kg' is not a plain number");
  EXPECT_EQ(Surveyed({R"("1.5")"}, 0).why_text, "the number '1.5' is in quotes");
  EXPECT_EQ(Surveyed({"1", R"("2")"}, 0).why_text, "the number '2' is in quotes");
  EXPECT_TRUE(Surveyed({R"("31.01.2026")"}, 0).why_text.starts_with("the date '31.01.2026'"));
  for (const std::string cell : {"x", "007", "10.0.0.1", "10.11.12", "3a7f", "17:00"}) {
    EXPECT_EQ(Surveyed({cell}).why_text, "") << cell;
    EXPECT_EQ(Surveyed({'"' + cell + '"'}, 0).why_text, "") << cell;
  }
}

TEST(ColumnSurveyTest, InfersNestedJson) {
  const std::pair<std::vector<std::string>, const char*> cases[] = {
      {{R"(["a"])", "[]", "null"}, "ARRAY<STRING>"},
      {{R"({"a":1})", R"({"b":[true]})"}, "ROW<a BIGINT, b ARRAY<BOOLEAN>>"},
      {{R"("1")"}, "STRING"},
      {{"[1]", "2"}, "STRING"},
      {{R"({"a" 1})"}, "STRING"},
  };
  for (const auto& [cells, type] : cases) {
    EXPECT_EQ(Surveyed(cells, 0).type.value().ToString(), DataType::Parse(type).ToString());
  }
}

TEST(ColumnSurveyTest, RecognisesVectors) {
  EXPECT_EQ(Surveyed({"[1, 2]", "[3, 4]"}).vectors, VectorElements::kOtherNumbers);
  EXPECT_EQ(Surveyed({"[1, 2]", "[3, 4.5]"}).vectors, VectorElements::kFloats);
  EXPECT_EQ(Surveyed({"['a']"}).vectors, VectorElements::kNone);
  EXPECT_EQ(Surveyed({"1.5"}).vectors, VectorElements::kNone);
}

}  // namespace
}  // namespace lakevec
