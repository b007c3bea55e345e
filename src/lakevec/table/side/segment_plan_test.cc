#include "lakevec/table/side/segment_plan.h"

#include <gtest/gtest.h>

namespace lakevec {
namespace {

TEST(SideBuilder, ChoosesTheSegmentsToKeep) {
  struct Case {
    const char* name;
    std::vector<SegmentSize> segments;
    size_t new_rows;
    std::vector<bool> keeps;
  };
  const std::vector<Case> cases = {
      {"nothing changed", {{9000, 9000}, {10, 10}}, 0, {true, true}},
      {"a small commit", {{9000, 9000}, {900, 900}}, 100, {true, true}},
      {"a merge that cascades",
       {{90'000, 90'000}, {1500, 1500}, {300, 300}},
       100,
       {true, false, false}},
      {"all files are gone", {{9000, 0}, {900, 900}}, 0, {false, true}},
      {"most are gone", {{9000, 4000}, {900, 900}}, 0, {false, false}},
      {"damage", {{9000, 9000}, {900, 900, true}}, 0, {true, false}},
      {"a full segment", {{kMaxSideSegmentRows, kMaxSideSegmentRows}}, kMaxSideSegmentRows, {true}},
  };
  for (const Case& c : cases)
    EXPECT_EQ(ChooseSegmentsToKeep(c.segments, c.new_rows), c.keeps) << c.name;
}

TEST(SideBuilder, AStreamOfCommitsLeavesFewSegmentsAndEncodesEachRowFewTimes) {
  constexpr size_t kCommits = 2000;
  constexpr size_t kRowsEach = 500;
  std::vector<SegmentSize> segments;
  size_t encoded = 0;
  for (size_t commit = 0; commit < kCommits; ++commit) {
    const std::vector<bool> keeps = ChooseSegmentsToKeep(segments, kRowsEach);
    size_t rows = kRowsEach;
    std::vector<SegmentSize> next;
    for (size_t i = 0; i < keeps.size(); ++i) {
      if (keeps[i]) next.push_back(segments[i]);
      rows += keeps[i] ? 0 : segments[i].present_rows;
    }
    next.push_back({rows, rows});
    segments = next;
    encoded += rows;
    ASSERT_LE(segments.size(), 6);
  }
  EXPECT_LT(encoded, 20 * kCommits * kRowsEach);
}

}  // namespace
}  // namespace lakevec
