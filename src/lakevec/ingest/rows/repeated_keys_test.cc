#include "lakevec/ingest/rows/repeated_keys.h"

#include <gtest/gtest.h>

#include "lakevec/ingest/text/survey.h"

namespace lakevec {
namespace {

using namespace std::string_view_literals;

// Adds 1,000 distinct keys out of order, ten to a batch, and then `extra`.
std::optional<std::string> RepeatAmongIntegers(size_t run_bytes, int64_t extra) {
  const DataType type{TypeKind::kBigInt};
  RepeatFinder finder({{0}, {type}}, run_bytes);
  std::vector<Datum> keys;
  for (int64_t i = 0; i < 1000; ++i) {
    keys.emplace_back(i * 7919 % 1000 - 500);
    if (keys.size() == 10) finder.Add({BuildColumn(type, std::exchange(keys, {}))});
  }
  keys.emplace_back(extra);
  finder.Add({BuildColumn(type, keys)});
  return finder.Finish();
}

TEST(RepeatFinderTest, FindsARepeatWhereverTheRunsEnd) {
  for (const size_t run_bytes : {1, 1000, 20'000, 1 << 20}) {
    EXPECT_EQ(RepeatAmongIntegers(run_bytes, 500), std::nullopt);
    for (const int64_t key : {-500, -1, 0, 499}) {
      EXPECT_EQ(RepeatAmongIntegers(run_bytes, key), std::to_string(key));
    }
  }
}

TEST(RepeatFinderTest, NamesEachPartOfACompoundKey) {
  const std::vector<DataType> types = {TextType(),
                                       {TypeKind::kDouble},
                                       {.kind = TypeKind::kDecimal, .size = 9, .scale = 2},
                                       TextType()};
  const std::vector<Datum> key = {"a\0b"sv, -1.5, Int128{-1250}, "c"sv};
  Columns batch;
  for (size_t c = 0; c < key.size(); ++c) batch.push_back(BuildColumn(types[c], {&key[c], 1}));
  RepeatFinder finder({{0, 1, 2, 3}, types}, 1);
  finder.Add(batch);
  finder.Add(batch);
  EXPECT_EQ(finder.Finish(), "'a\0b', -1.5, -12.50, 'c'"sv);
}

}  // namespace
}  // namespace lakevec
