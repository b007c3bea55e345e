#include "lakevec/base/parallel_io.h"

#include <array>
#include <tuple>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

TEST(MergeRanges, JoinsRangesAcrossSmallGapsUpToASizeLimit) {
  constexpr uint64_t kGap = 32 << 10;
  constexpr uint64_t kLimit = 4 << 20;
  using Request = std::tuple<uint64_t, uint64_t, std::vector<size_t>>;  // Offset, size, members.
  struct Case {
    const char* name;
    std::vector<ByteRange> ranges;
    std::vector<Request> expected;
  };
  const std::vector<Case> cases = {
      {"no ranges", {}, {}},
      {"one range", {{7, 3}}, {{7, 3, {0}}}},
      {"an empty range", {{7, 0}}, {{7, 0, {0}}}},
      {"adjacent", {{0, 10}, {10, 5}}, {{0, 15, {0, 1}}}},
      {"overlapping", {{0, 10}, {5, 10}}, {{0, 15, {0, 1}}}},
      {"nested", {{0, 100}, {10, 5}}, {{0, 100, {0, 1}}}},
      {"unsorted", {{kLimit, 1}, {20, 5}, {0, 5}}, {{0, 25, {2, 1}}, {kLimit, 1, {0}}}},
      {"the largest gap", {{0, 1}, {1 + kGap, 1}}, {{0, kGap + 2, {0, 1}}}},
      {"too large a gap", {{0, 1}, {2 + kGap, 1}}, {{0, 1, {0}}, {2 + kGap, 1, {1}}}},
      {"the largest request", {{0, kLimit - 1}, {kLimit - 1, 1}}, {{0, kLimit, {0, 1}}}},
      {"too large a request", {{0, kLimit}, {kLimit, 1}}, {{0, kLimit, {0}}, {kLimit, 1, {1}}}},
      {"a large range stays whole", {{0, 3 * kLimit}}, {{0, 3 * kLimit, {0}}}},
  };
  for (const Case& test : cases) {
    std::vector<Request> found;
    for (const MergedRead& read : MergeRanges(test.ranges)) {
      found.emplace_back(read.range.offset, read.range.size, read.members);
    }
    EXPECT_EQ(found, test.expected) << test.name;
  }
}

// The parameter says whether the file is remote.
class RangedReadTest : public testing::TestWithParam<bool> {
 protected:
  std::string Expected(size_t i) const {
    return file_.contents.substr(ranges_[i].offset, ranges_[i].size);
  }
  // A remote file gets one request for the four ranges near its start. A local one gets a read for
  // each range that is not empty.
  static int ExpectedRequests() { return GetParam() ? 2 : 4; }

  const CountingSource file_{1 << 20, GetParam()};
  const std::vector<ByteRange> ranges_ = {{900'000, 5}, {10, 100}, {20, 5}, {0, 0}, {4000, 9}};
  Context context_;
};

TEST_P(RangedReadTest, ReadRangesKeepsTheOrderGiven) {
  const std::vector<Blob> blobs = ReadRanges(file_, ranges_);
  ASSERT_EQ(blobs.size(), ranges_.size());
  for (size_t i = 0; i < ranges_.size(); ++i) EXPECT_EQ(blobs[i].bytes, Expected(i));
  EXPECT_EQ(file_.requests, ExpectedRequests());
}

TEST_P(RangedReadTest, ABatchDecodesEachPieceOnceUnderItsOwnNumber) {
  constexpr size_t kFirstPiece = 100;
  ReadBatch batch;
  for (size_t i = 0; i < ranges_.size(); ++i) batch.Add(kFirstPiece + i, ranges_[i]);
  std::vector<std::vector<std::string>> decoded(ranges_.size());
  batch.Run(context_, file_, [&](size_t piece, const Blob& blob) {
    decoded.at(piece - kFirstPiece).emplace_back(blob.bytes);
  });
  for (size_t i = 0; i < ranges_.size(); ++i) EXPECT_EQ(decoded[i], std::vector{Expected(i)});
  EXPECT_EQ(file_.requests, ExpectedRequests());
}

TEST_P(RangedReadTest, ARangeOutsideTheFileIsCorrupt) {
  const ByteRange outside{5, ~uint64_t{0}};
  EXPECT_THAT([&] { ReadRanges(file_, std::array{outside}); },
              FailsWith(Errc::kCorrupt, "counted"));
  ReadBatch batch;
  batch.Add(0, outside);
  EXPECT_THAT([&] { batch.Run(context_, file_, [](size_t, const Blob&) {}); },
              FailsWith(Errc::kCorrupt, "counted"));
  EXPECT_EQ(file_.requests, 0);
}

INSTANTIATE_TEST_SUITE_P(All, RangedReadTest, testing::Bool(),
                         [](const auto& test) { return test.param ? "remote" : "local"; });

}  // namespace
}  // namespace lakevec
