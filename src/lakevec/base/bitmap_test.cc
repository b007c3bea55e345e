#include "lakevec/base/bitmap.h"

#include <gtest/gtest.h>

#include <random>

namespace lakevec {
namespace {

TEST(Bitmap, SlicesAsCopyingEachBitDoes) {
  std::mt19937 random(1);
  Bitmap whole(200);
  for (int i = 0; i < 300; ++i) whole.Set(random() % 200);
  for (int i = 0; i < 100; ++i) whole.Clear(random() % 200);
  for (size_t first = 0; first <= 200; ++first) {
    for (size_t size = 0; first + size <= 200; ++size) {
      Bitmap expected(size);
      for (size_t row = 0; row < size; ++row) {
        if (whole.Test(first + row)) expected.Set(row);
      }
      ASSERT_EQ(whole.Slice(first, size), expected) << size << " from " << first;
    }
  }
  EXPECT_EQ(whole.Slice(0, 200).count(), whole.count());
}

}  // namespace
}  // namespace lakevec
