#include "lakevec/io/md5.h"

#include <gtest/gtest.h>

namespace lakevec {
namespace {

// The digests are hashlib's. From 56 bytes on, the length no longer fits in the last block.
TEST(Md5Test, PadsEveryLength) {
  EXPECT_EQ(Md5InBase64(""), "1B2M2Y8AsgTpgAmY7PhCfg==");
  EXPECT_EQ(Md5InBase64(std::string(1, 'a')), "DMF1ucDxtqgxw5niaXcmYQ==");
  EXPECT_EQ(Md5InBase64(std::string(55, 'a')), "7xdytt/5oSI1hVKVStDfZQ==");
  EXPECT_EQ(Md5InBase64(std::string(56, 'a')), "OwyKxwP4KLBMbBlwBtFyGA==");
  EXPECT_EQ(Md5InBase64(std::string(63, 'a')), "sGUh85FT1hhVBga+KXRm1Q==");
  EXPECT_EQ(Md5InBase64(std::string(64, 'a')), "AUhC1IC1cUlaSgNjeT9zZw==");
  EXPECT_EQ(Md5InBase64(std::string(65, 'a')), "x0OkXg0uapXLhZra4CSENQ==");
  EXPECT_EQ(Md5InBase64(std::string(1000, 'a')), "yr5F3MmuW2a6hmAMymuLqA==");
}

}  // namespace
}  // namespace lakevec
