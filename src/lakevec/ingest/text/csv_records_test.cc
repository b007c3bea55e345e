#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "lakevec/base/error.h"
#include "lakevec/ingest/text/testing.h"

namespace lakevec {
namespace {

std::vector<std::string> DumpCsv(std::string_view text) {
  return DumpRecords(*OpenCsvRecords(text, {}));
}

TEST(CsvRecordsTest, FindsTheHeaderTheCellsAndTheirLines) {
  const std::pair<const char*, std::vector<std::string>> cases[] = {
      {"id,t\n1,a\n2,", {"id|t", "2: 1|a", "3: 2|-"}},
      {"id;t\r\n1;a,b\r\n", {"id|t", "2: 1|a,b"}},
      {"id\tt\r1\t\"a\" b\r", {"id|t", "2: 1|\"a\" b"}},
      {"Spring\n\nid,t\n1,a\n,\n\n2,b\n", {"id|t", "4: 1|a", "7: 2|b"}},
      {"id,t\n1,\"a\n\"\"b\"\"\"\n2,c\n", {"id|t", "2: 1|a\n\"b\"", "4: 2|c"}},
      {"id,v\n1,[0.5,1.5]\n", {"id|v", "2: 1|[0.5,1.5]"}},
      {"id,t\n1,a\nid,t\n2,b,\n", {"id|t", "2: 1|a", "4: 2|b"}},
      {"id, t\n=\"007\", a\n", {"id|t", "2: 007|a"}},
      {"# note\n0.5 1.5\n2.5 3.5\n", {"vector", "2: 0.5 1.5", "3: 2.5 3.5"}},
      {"0,1,label\n0.5,1,a\n", {"0|1|label", "2: 0.5|1|a"}},
  };
  for (const auto& [text, rows] : cases) EXPECT_EQ(DumpCsv(text), rows) << text;
}

TEST(CsvRecordsTest, ABadRowDoesNotAffectTheNext) {
  using testing::StartsWith;
  EXPECT_THAT(
      DumpCsv("id,t\n1,a\n2\n3,a,b\n4,\"a\n5,b\nTotal,\n"),
      testing::ElementsAre("id|t", "2: 1|a", StartsWith("3! it has 1 field,"),
                           StartsWith("4! it has 3 fields"), StartsWith("5! field 2 has a quote"),
                           "6: 5|b", StartsWith("7! it looks like a spreadsheet's row of totals")));
}

TEST(CsvRecordsTest, RefusesAFileWithoutAHeader) {
  const std::pair<const char*, const char*> cases[] = {
      {"\n\n", "no rows and no header"},
      {"1,\"[1,2]\"\n2,\"[3,4]\"\n", "must name the columns"},
      {"1,0.5,0.5\n2,0.5,0.5\n", "may be keys"},
  };
  for (const auto& test : cases) {
    EXPECT_THAT([&] { DumpCsv(test.first); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(test.second)));
  }
}

TEST(CsvRecordsTest, ReadsBackRandomQuotedText) {
  constexpr std::string_view kAlphabet = "ab ,;|\t\"\n[]=";
  std::mt19937 random(1);
  for (int file = 0; file < 200; ++file) {
    const char delimiter = ",;|\t"[file % 4];
    std::string text = fmt::format("id{}text\n", delimiter);
    std::vector<std::string> expected = {"id|text"};
    for (int row = 0; row < 10; ++row) {
      std::string cell = "x";
      while (cell.size() < 8) cell += kAlphabet[random() % kAlphabet.size()];
      expected.push_back(fmt::format("{}: {}|{}", 1 + std::ranges::count(text, '\n'), row, cell));
      text += fmt::format("{}{}\"", row, delimiter);
      for (const char c : cell) text.append(c == '"' ? 2 : 1, c);
      text += "\"\n";
    }
    const auto reader = OpenCsvRecords(text, {});
    ASSERT_EQ(DumpRecords(*reader), expected) << text;
    reader->Rewind();
    ASSERT_EQ(DumpRecords(*reader), expected) << text;
  }
}

}  // namespace
}  // namespace lakevec
