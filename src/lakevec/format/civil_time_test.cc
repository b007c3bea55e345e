#include "lakevec/format/civil_time.h"

#include <ctime>
#include <random>

#include "lakevec/base/testing.h"
#include "lakevec/format/snapshot.h"

namespace lakevec {
namespace {

constexpr int64_t kHour = 3'600'000;

TEST(CivilTimeTest, PatternsAgreeWithTheCLibrary) {
  std::mt19937_64 random(1);
  const TimePattern pattern("yyyy-MM-dd'T'HH:mm:ss");
  for (int i = 0; i < 1000; ++i) {
    const auto seconds = static_cast<std::time_t>(random() % 200'000'000'000);
    std::tm fields{};
    std::string expected(32, '\0');
    expected.resize(
        std::strftime(expected.data(), expected.size(), "%FT%T", gmtime_r(&seconds, &fields)));
    ASSERT_EQ(pattern.Format(seconds * 1000), expected);
    ASSERT_EQ(pattern.Parse(expected), seconds * 1000);
  }
}

TEST(CivilTimeTest, OnlyAWholeRealTimeParses) {
  const TimePattern pattern("y-M-d");
  EXPECT_EQ(pattern.Parse("1970-1-02"), 24 * kHour);
  for (const char* text : {"", "1970-1", "1970-2-30", "1970-0-1", "1970-1-1 ", "99999999999-1-1"}) {
    EXPECT_EQ(pattern.Parse(text), std::nullopt) << text;
  }
  EXPECT_THAT([] { TimePattern("yyyy-MMM-dd"); }, FailsWith(Errc::kUnsupported, "'MMM'"));
  EXPECT_THAT([] { TimePattern("yyyyMM"); }, FailsWith(Errc::kUnsupported, "a day"));
}

TEST(CivilTimeTest, ZonesAreSpeltAsInJava) {
  EXPECT_EQ(WallMillis(0, "UTC"), 0);
  EXPECT_EQ(WallMillis(0, "GMT+8"), 8 * kHour);
  EXPECT_EQ(WallMillis(0, "-03:30"), -7 * kHour / 2);
  EXPECT_THAT([] { WallMillis(0, "Mars/Olympus"); }, FailsWith(Errc::kInvalidArgument, "Mars"));
}

TEST(CivilTimeTest, ATagsLifetimeRoundTrips) {
  const TagLifetime lifetime{1'774'737'000'123, 1500};
  EXPECT_EQ(DecodeTagLifetime(EncodeTag(R"({"id": 1})", lifetime)), lifetime);
  EXPECT_EQ(DecodeTagLifetime(R"({"id": 1})"), std::nullopt);
  EXPECT_EQ(DecodeTagLifetime(R"({"tagCreateTime": [1970, 1, 1, 2, 0], "tagTimeRetained": 60})"),
            (TagLifetime{2 * kHour, 60'000}));
}

}  // namespace
}  // namespace lakevec
