#include "lakevec/base/byte_source.h"

#include "lakevec/base/paged_source.h"
#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

TEST(ByteSource, WhatIsReadAheadServesUntilItIsDropped) {
  const auto file = std::make_shared<CountingSource>(1 << 20, /*remote=*/true);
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
  const auto file = std::make_shared<CountingSource>(1 << 20, /*remote=*/true);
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
