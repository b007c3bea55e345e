#include "lakevec/io/spool.h"

#include <sys/wait.h>
#include <unistd.h>

#include "lakevec/base/testing.h"
#include "lakevec/io/disk_cache.h"

namespace lakevec {
namespace {

class SpillTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!TrySpill({"x"})) GTEST_SKIP() << "TMPDIR is in memory, or is nearly full";
  }
  ~SpillTest() override { SetDiskCache({}); }
};

TEST_F(SpillTest, KeepsWhatItIsGivenUpToTheDiskCachesSize) {
  constexpr size_t kPieceBytes = (9 << 20) + 1;
  SetDiskCache({.size = 64 << 20});
  std::vector<Blob> blobs;
  while (const auto blob = TrySpill({std::string(kPieceBytes, static_cast<char>(blobs.size()))})) {
    blobs.push_back(*blob);
  }
  ASSERT_EQ(blobs.size(), 6);  // Three fit each of two files.
  for (size_t i = 0; i < blobs.size(); ++i) {
    EXPECT_TRUE(blobs[i].bytes == std::string(kPieceBytes, static_cast<char>(i)));
  }
  blobs.clear();
  EXPECT_TRUE(TrySpill({std::string(kPieceBytes, 'x')}));
}

TEST_F(SpillTest, AChildProcessDoesNotWriteIntoItsParentsFile) {
  const pid_t child = fork();
  if (child == 0) _exit(TrySpill({"the child's"}).value_or(Blob()).bytes == "the child's" ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(TrySpill({"the parent's"}).value_or(Blob()).bytes, "the parent's");
}

}  // namespace
}  // namespace lakevec
