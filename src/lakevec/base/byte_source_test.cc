#include "lakevec/base/byte_source.h"

#include <array>

#include "lakevec/base/paged_source.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

struct Remote final : ByteSource {
  Remote() : ByteSource("remote", 1 << 20, true), contents(size(), '\0') {
    std::mt19937 random(0);
    for (char& byte : contents) byte = static_cast<char>(random());
  }
  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    ++requests;
    return Blob::Own(contents.substr(offset, length));
  }

  std::string contents;
  mutable std::atomic<int> requests = 0;
};

TEST(ByteSource, NeighbouringRangesAreOneRequest) {
  const Remote file;
  const std::vector<ByteRange> ranges = {{900'000, 5}, {10, 100}, {20, 5}, {0, 0}, {4000, 9}};
  const std::vector<Blob> blobs = ReadRanges(file, ranges);
  for (size_t i = 0; i < ranges.size(); ++i) {
    EXPECT_EQ(blobs[i].bytes, file.contents.substr(ranges[i].offset, ranges[i].size));
  }
  EXPECT_EQ(file.requests, 2);
  EXPECT_THAT([&] { ReadRanges(file, std::array{ByteRange{5, ~uint64_t{0}}}); },
              FailsWith(Errc::kCorrupt, "remote"));
}

TEST(ByteSource, WhatIsReadAheadServesUntilItIsDropped) {
  const auto file = std::make_shared<Remote>();
  std::shared_ptr<const ByteSource> source = file;
  Blob window = ReadAhead(source, {100, 50});
  EXPECT_EQ(source->Read(110, 40).bytes, file->contents.substr(110, 40));
  EXPECT_EQ(file->requests, 1);
  EXPECT_EQ(source->Read(110, 41).bytes, file->contents.substr(110, 41));
  window = {};
  EXPECT_EQ(source->Read(110, 40).bytes, file->contents.substr(110, 40));
  EXPECT_EQ(file->requests, 3);
}

TEST(ByteSource, AWarmPagedSourceGivesAnySmallRangeWithoutARequest) {
  const auto file = std::make_shared<Remote>();
  MemoryBudget memory(64 << 20);
  const auto paged = PagedSource(file, memory);
  paged->Warm();
  std::mt19937 random(1);
  for (int i = 0; i < 200; ++i) {
    const size_t offset = random() % file->size();
    const size_t length = std::min<size_t>(random() % 40'000, file->size() - offset);
    ASSERT_TRUE(paged->Read(offset, length).bytes == file->contents.substr(offset, length));
  }
  EXPECT_EQ(file->requests, 1);
}

}  // namespace
}  // namespace lakevec
