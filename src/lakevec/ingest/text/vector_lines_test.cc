#include "lakevec/ingest/text/vector_lines.h"

#include <gmock/gmock.h>

#include "lakevec/base/error.h"
#include "lakevec/ingest/text/testing.h"

namespace lakevec {
namespace {

TEST(WordVectorsTest, DividesEachLineIntoItsWordAndItsNumbers) {
  const std::pair<const char*, std::vector<std::string>> cases[] = {
      {"a 1 2\n# 3 4\n\n, 5 6 \n", {"|vector", "1: a| 1 2", "2: #| 3 4", "4: ,| 5 6"}},
      {"2 2\r\n7 1 2\r\n8 3 4\r\n", {"|vector", "2: 7| 1 2", "3: 8| 3 4"}},
      {"New York .5 2\n. . . nan 4\n", {"|vector", "1: New York| .5 2", "2: . . .| nan 4"}},
      {"Area 51\t0.5\t2\n", {"|vector", "1: Area 51|\t0.5\t2"}},
      {"a 1 3\nb\n", {"|vector", "1: a| 1 3", "2! expected a word and its numbers, but found 'b'"}},
  };
  for (const auto& [text, rows] : cases) {
    const auto reader = TryWordVectors(text, {});
    ASSERT_NE(reader, nullptr) << text;
    EXPECT_EQ(DumpRecords(*reader), rows) << text;
  }
}

TEST(WordVectorsTest, LeavesOtherLayoutsAlone) {
  for (const char* text :
       {"0.5 1.5 2\n2.5 3.5 4\n", "NA 1.5 2\n0.5 1.5 2\n2.5 3.5 4\n", "1 0.5 2\n2 1.5 2\n",
        "id\tx\ty\na\t0.5\t1.5\nb\t0.5\t1.5\n", "word 0 1\na 0.5 1.5\n", "a,0.5 1.5 2.5\n",
        "land\t2024\t2025\nde\t0.5\t1.5\n", "id,text\n1,\"a\nb 0.5 1\nc 0.5 1\nd 0.5 1\ne\"\n",
        ""}) {
    EXPECT_EQ(TryWordVectors(text, {}), nullptr) << text;
  }
}

TEST(WordVectorsTest, ChecksTheCountsOnTheFirstLine) {
  EXPECT_EQ(TryWordVectors("9 2\na 1 2\n", {})->promised_rows(), 9);
  EXPECT_THAT([] { TryWordVectors("1 3\na 1 2\n", {}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("promises 3 dimensions")));
}

}  // namespace
}  // namespace lakevec
