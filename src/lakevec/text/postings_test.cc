#include "lakevec/text/postings.h"

#include <map>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

TEST(PostingsTest, ACursorSkipsAsAMapDoes) {
  constexpr uint32_t kRows = 1 << 21;
  const std::vector<uint32_t> lengths(kRows, 5);
  std::mt19937 random(0);
  for (const uint32_t count : {1, 7, 127, 128, 129, 256, 1000}) {
    for (const uint32_t widest_gap : {1U, 3U, 200U, kRows / count}) {
      std::map<uint32_t, std::vector<uint32_t>> expected;
      std::vector<Occurrence> occurrences;
      for (uint32_t i = 0, row = 0; i < count; ++i, ++row) {
        row += random() % widest_gap;
        for (uint32_t left = 1 + random() % (i % 50 == 0 ? 300 : 2), at = 0; left > 0; --left) {
          occurrences.push_back({row, at += 1 + random() % 200});
          expected[row].push_back(at);
        }
      }
      std::string bytes = "before";
      const PostingsExtent extent = PostingsEncoder(lengths, Bm25(5)).Append(occurrences, bytes);
      ASSERT_EQ(extent.rows, count);
      const auto file =
          MemorySource("postings", Blob::Own(bytes + std::string(kPostingsPadding, 'x')));

      for (const uint32_t stride : {1U, 2 * widest_gap, 300 * widest_gap}) {
        PostingCursor cursor(*file, extent, kRows);
        std::vector<uint32_t> positions;
        for (uint32_t target = 0;; target = cursor.row() + 1 + random() % stride) {
          cursor.SkipTo(target);
          const auto next = expected.lower_bound(target);
          ASSERT_EQ(cursor.row(), next == expected.end() ? PostingCursor::kEnd : next->first);
          if (next == expected.end()) break;
          ASSERT_EQ(cursor.frequency(), next->second.size());
          for (uint32_t reads = random() % 3; reads > 0; --reads) {
            cursor.ReadPositions(positions);
            ASSERT_EQ(positions, next->second);
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace lakevec
