#include "lakevec/table/compact/picker.h"

#include <gtest/gtest.h>

#include <random>

namespace lakevec {
namespace {

LevelSummary CleanLevel(int32_t level, size_t rows) { return {level, rows, rows}; }

TEST(Picker, MergesTheNewestRuns) {
  const LevelSummary large = CleanLevel(5, 1000);
  const LevelSummary unindexable{5, 1000, 1000, false, true};
  const PickerOptions full{.effort = Effort::kFull};
  const PickerOptions accumulating{.retractions_need_history = true};
  const PickerOptions bounded{.most_rows = 100};
  const PickerOptions piles{.size_ratio_percent = 700, .only_piles = true};
  struct Case {
    const char* name;
    BucketSummary bucket;
    PickerOptions options;
    CompactionPick expected;
  };
  const std::vector<Case> cases = {
      {"a first load goes to the top", {{}, 1, 100}, {}, {0, 100, 5}},
      {"a small write leaves a large level", {{large}, 1, 10}, {}, {1, 10, 4}},
      {"a level within the ratio is absorbed", {{large}, 1, 991}, {}, {0, 1991, 5}},
      {"a level just beyond the ratio stays", {{large}, 1, 990}, {}, {1, 990, 4}},
      {"a wider ratio", {{large}, 1, 500}, {.size_ratio_percent = 100}, {0, 1500, 5}},
      {"merges cascade", {{large, CleanLevel(4, 20), CleanLevel(3, 10)}, 1, 10}, {}, {1, 40, 4}},
      {"a large merge is left", {{large, CleanLevel(4, 990)}, 1, 10}, bounded, {2, 10, 3}},
      {"a cascade stops at the bound",
       {{CleanLevel(5, 90), CleanLevel(4, 45)}, 1, 45},
       bounded,
       {1, 90, 4}},
      {"what was left is due later",
       {{large, CleanLevel(4, 990), CleanLevel(3, 10)}},
       {.effort = Effort::kMerge},
       {0, 2000, 5}},
      {"levels that are due are not yet a pile",
       {{large, CleanLevel(4, 100), CleanLevel(3, 499)}},
       piles,
       {3, 0, 2}},
      {"a pile merges, and leaves the level that is due",
       {{large, CleanLevel(4, 100), CleanLevel(3, 500)}},
       piles,
       {1, 600, 4}},
      {"room is made beyond the bound", {{large, CleanLevel(1, 500)}, 1, 1}, bounded, {1, 501, 4}},
      {"level 1 makes room", {{large, CleanLevel(1, 100)}, 1, 1}, {}, {1, 101, 4}},
      {"only deletes need no room", {{large, CleanLevel(1, 100)}, 1, 0}, {}, {2, 0, 0}},
      {"a half-deleted level stays", {{{5, 1000, 500}}, 1, 1}, {}, {1, 1, 4}},
      {"a mostly deleted level is rewritten", {{{5, 1000, 499}}, 1, 1}, {}, {0, 500, 5}},
      {"another engine's higher level is reused", {{CleanLevel(9, 5)}, 1, 10}, {}, {0, 15, 9}},
      {"a write ignores unindexable files", {{unindexable}, 1, 1}, {}, {1, 1, 4}},
      {"a repair rewrites them", {{unindexable}}, {.effort = Effort::kRepair}, {0, 1000, 5}},
      {"full leaves one clean level", {{large}}, full, {1, 0, 4}},
      {"full drops one deleted row", {{{5, 1000, 999}}}, full, {0, 999, 5}},
      {"full drops retractions", {{{5, 1000, 1000, true}}}, full, {0, 1000, 5}},
      {"full merges all levels", {{large, CleanLevel(4, 1)}}, full, {0, 1001, 5}},
      {"inserts accumulate level by level", {{large}, 1, 1}, accumulating, {1, 1, 4}},
      {"a retraction needs all history", {{large}, 1, 1, true}, accumulating, {0, 1001, 5}},
  };
  for (const Case& c : cases) EXPECT_EQ(PickCompaction(c.bucket, c.options), c.expected) << c.name;
}

TEST(Picker, LevelsStayOrderedAndAboveZeroUnderAnyWrites) {
  std::mt19937 random(7);
  BucketSummary bucket{.level0_files = 1};
  size_t written = 0;
  for (int write = 0; write < 2000; ++write) {
    written += bucket.level0_rows = 1 + random() % (size_t{1} << random() % 12);
    const CompactionPick pick = PickCompaction(bucket, {});
    bucket.levels.resize(pick.kept_levels);
    ASSERT_GE(pick.output_level, 1);
    ASSERT_LT(pick.output_level, bucket.levels.empty() ? 6 : bucket.levels.back().level);
    bucket.levels.push_back(CleanLevel(pick.output_level, pick.output_rows));
    size_t stored = 0;
    for (const LevelSummary& level : bucket.levels) stored += level.stored_rows;
    ASSERT_EQ(stored, written);
  }
}

}  // namespace
}  // namespace lakevec
