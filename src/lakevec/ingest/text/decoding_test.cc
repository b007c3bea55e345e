#include "lakevec/ingest/text/decoding.h"

#include <gmock/gmock.h>

#include <random>

#include "lakevec/base/error.h"

namespace lakevec {
namespace {

using namespace std::string_literals;

std::string Decoded(std::string bytes, const std::string& encoding = "") {
  const auto source = MemorySource("", Blob::Own(std::move(bytes)));
  return std::string(AsUtf8(source, encoding)->ReadAll().bytes);
}

TEST(DecodingTest, FollowsTheMarkOrTheOption) {
  const std::pair<std::string, std::string> cases[] = {
      {"é\n", ""},
      {"\xFF\xFE\xE9\0\n\0"s, ""},
      {"\xFE\xFF\0\xE9\0\n"s, ""},
      {"\xFF\xFE\0\0\xE9\0\0\0\n\0\0\0"s, ""},
      {"\0\0\xFE\xFF\0\0\0\xE9\0\0\0\n"s, ""},
      {"\xE9\n", "windows-1252"},
      {"\xE9\0\n\0"s, "utf-16le"},
  };
  for (const auto& [bytes, encoding] : cases) EXPECT_EQ(Decoded(bytes, encoding), "é\n");
}

TEST(DecodingTest, NamesTheLineAndTheOptionInsteadOfGuessing) {
  const std::pair<std::string, std::string> cases[] = {
      {"id\n1\ncaf\xE9 noir\n", "line 3 is not UTF-8"},
      {"id\n\xC3", "line 2 is not UTF-8"},
      {"i\0d\0\n\0"s, "line 1 is not UTF-8"},
      {"\xFF\xFE\n\0x"s, "line 2 is not UTF-16"},
  };
  for (const auto& test : cases) {
    EXPECT_THAT(
        [&] { Decoded(test.first); },
        testing::ThrowsMessage<Error>(testing::ContainsRegex(test.second + ".*--encoding")));
  }
  EXPECT_THAT([] { Decoded("a", "runes"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("'runes' is unknown")));
}

TEST(DecodingTest, CharactersMayStraddleThePieces) {
  const std::pair<std::string, std::string> characters[] = {
      {"a", "a\0"s}, {"é", "\xE9\0"s}, {"€", "\xAC\x20"}, {"🚀", "\x3D\xD8\x80\xDE"}};
  std::mt19937 random(1);
  std::string utf8;
  std::string utf16 = "\xFF\xFE";
  while (utf8.size() < 9 << 20) {
    const auto& [narrow, wide] = characters[random() % std::size(characters)];
    utf8 += narrow;
    utf16 += wide;
  }
  EXPECT_TRUE(Decoded(utf8) == utf8);
  EXPECT_TRUE(Decoded(utf16) == utf8);
}

}  // namespace
}  // namespace lakevec
