#include "lakevec/ingest/text/spellings.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <ctime>
#include <random>

#include "lakevec/ingest/text/bad_row.h"

namespace lakevec {
namespace {

TEST(NumeralTest, ReadsHundredthsUnderEitherMark) {
  const std::tuple<const char*, char, std::optional<int64_t>> cases[] = {
      {"1,234.5", '.', 123450},    {"1.234,5", ',', 123450},     {"1'234", '.', 123400},
      {"−0.05", '.', -5},          {"12e-1", '.', 120},          {"0", ',', 0},
      {"1,23", '.', std::nullopt}, {"0.001", '.', std::nullopt}, {"1e", '.', std::nullopt},
      {"", '.', std::nullopt},     {"1e40", '.', std::nullopt},
  };
  for (const auto& [text, mark, hundredths] : cases) {
    const std::optional<Numeral> numeral = Numeral::Parse(text, mark);
    EXPECT_TRUE((numeral ? numeral->Scaled(2) : std::nullopt) == hundredths) << text;
  }
}

TEST(NumeralTest, ARealMustKeepItsDigits) {
  EXPECT_EQ(Numeral::Parse("9007199254740993", '.')->Real(false), std::nullopt);
  EXPECT_EQ(Numeral::Parse("16777217", '.')->Real(true), std::nullopt);
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const auto value = std::bit_cast<double>(random());
    if (!std::isnormal(value)) continue;
    ASSERT_EQ(Numeral::Parse(fmt::format("{}", value), '.')->Real(false), value);
  }
}

std::optional<int64_t> SecondsSinceEpoch(std::string_view text, DateOrder order) {
  const std::optional<DateTime> parsed = DateTime::Parse(text, order, false);
  if (!parsed) return std::nullopt;
  return static_cast<int64_t>(parsed->nanos / 1'000'000'000);
}

TEST(DateTimeTest, AgreesWithStrftime) {
  const std::pair<const char*, DateOrder> formats[] = {
      {"%Y-%m-%dT%H:%M:%SZ", DateOrder::kDayFirst},
      {"%d.%m.%Y %H:%M:%S", DateOrder::kMonthFirst},
      {"%d/%m/%Y %H:%M:%S", DateOrder::kDayFirst},
      {"%m/%d/%Y %I:%M:%S %p", DateOrder::kMonthFirst},
      {"%b %d, %Y %H:%M:%S", DateOrder::kDayFirst},
  };
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    const time_t seconds = static_cast<int32_t>(random());
    std::tm fields{};
    gmtime_r(&seconds, &fields);
    for (const auto& [format, order] : formats) {
      char text[64];
      ASSERT_GT(std::strftime(text, sizeof(text), format, &fields), 0U);
      ASSERT_EQ(SecondsSinceEpoch(text, order), seconds) << text;
    }
  }
  EXPECT_EQ(SecondsSinceEpoch("1970-01-01 05:30+05:30", DateOrder::kDayFirst), 0);
}

TEST(DateTimeTest, RefusesWhatIsNoDate) {
  for (const char* text : {"2026-02-29", "2026-13-01", "1/2-2026", "2026-01-31 24:00",
                           "2026-01-31 13:00 PM", "2026-01-31x", "1 2 2026", ""}) {
    EXPECT_EQ(SecondsSinceEpoch(text, DateOrder::kDayFirst), std::nullopt) << text;
  }
}

TEST(ParseVectorTest, ReadsWhatProgramsPrint) {
  for (const char* text :
       {"[0.5, -2]", "[ 0.5 -2. ]", "{0.5,-2}", "[[0.5, -2]]", "5e-1 -2", "[0,5; -2,0]",
        "tensor([0.5, -2.0], device='cuda:0')", "[np.float32(0.5), np.float32(-2.0)]"}) {
    std::vector<float> vector;
    ParseVector(text, 0, vector);
    EXPECT_THAT(vector, testing::ElementsAre(0.5F, -2.0F)) << text;
  }
}

TEST(ParseVectorTest, NamesTheFault) {
  const std::pair<const char*, const char*> cases[] = {{"[0.5, 1", "cut off"},
                                                       {"[0.5 ... 1]", "shortened"},
                                                       {"[0.5, x]", "element 1 is 'x'"},
                                                       {"[1,5, 2,5]", "--decimal"}};
  for (const auto& test : cases) {
    std::vector<float> vector;
    EXPECT_THAT([&] { ParseVector(test.first, 0, vector); },
                testing::ThrowsMessage<BadRow>(testing::HasSubstr(test.second)));
  }
}

}  // namespace
}  // namespace lakevec
