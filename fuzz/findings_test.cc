// What the fuzzers have found stays mended.
#include "lakevec/base/testing.h"
#include "targets.h"

namespace lakevec::fuzz {
namespace {

TEST(Findings, AreTakenOrRefusedAsTheirNamesSay) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(LAKEVEC_FINDINGS)) {
    if (!entry.is_regular_file()) continue;
    const std::filesystem::path& path = entry.path();
    EXPECT_EQ(Feed(path.parent_path().filename(), ReadFile(path)), path.extension() == ".taken")
        << path;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace lakevec::fuzz
