#include "lakevec/ingest/text/json_value.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "lakevec/ingest/text/bad_row.h"

namespace lakevec {
namespace {

std::vector<std::string> ParsedItems(std::string_view text) {
  std::vector<std::string> items;
  for (const JsonItem& item : ParseJsonItems(text)) {
    items.push_back(item.key + "=" + std::string(item.value));
  }
  return items;
}

nlohmann::json RandomJson(std::mt19937& random, int depth) {
  const auto text = [&] {
    const char* pieces[] = {"a", " ", "\"", "'", "\\", "]", "}", ",", ":", "\n", "é", "🚀"};
    std::string result;
    for (size_t left = random() % 5; left > 0; --left) result += pieces[random() % 12];
    return result;
  };
  const size_t kind = depth == 0 ? random() % 2 : depth == 3 ? 2 + random() % 3 : random() % 5;
  if (kind == 2) return text();
  if (kind == 3) return static_cast<int32_t>(random()) / 8.0;
  if (kind == 4) return nullptr;
  auto container = kind == 0 ? nlohmann::json::array() : nlohmann::json::object();
  for (size_t left = random() % 4; left > 0; --left) {
    (kind == 0 ? container.emplace_back() : container[text()]) = RandomJson(random, depth + 1);
  }
  return container;
}

TEST(JsonValueTest, KeepsEachValueAsItWasWritten) {
  const std::pair<const char*, std::vector<std::string>> cases[] = {
      {"[]", {}},
      {"{ }", {}},
      {"[1.10 , 12345678901234567890123,1e999]", {"=1.10", "=12345678901234567890123", "=1e999"}},
      {"[NaN,-Infinity,True,None]", {"=NaN", "=-Infinity", "=True", "=None"}},
      {R"({"a\u0062" : [1, {}] ,"c":"]"})", {"ab=[1, {}]", R"(c="]")"}},
      {R"(['a, b', "it's", '"', ['['], ''])",
       {"='a, b'", R"(="it's")", R"(='"')", "=['[']", "=''"}},
      {"{'a': \"x\ty\",\n}", {"a=\"x\ty\""}},
  };
  for (const auto& [text, items] : cases) {
    EXPECT_EQ(ParsedItems(text), items) << text;
  }
}

TEST(JsonValueTest, RefusesMalformedContainers) {
  for (const char* text : {"[", "[1", "[[1]", "[1]]", "[1 2]", "[,]", "[1,,2]", "[1][2]", "['a]",
                           "{a:1}", R"({"a"})", R"({"a":})", R"({"a":1])", R"({"a":"b":"c"})",
                           R"({"a":{"b":1})", R"({"a":1}{"b":2})", R"({"a":"b})"}) {
    EXPECT_THROW(ParsedItems(text), BadRow) << text;
  }
  EXPECT_THROW(ParseJsonItems("[1,2,3]", 2), BadRow);
}

TEST(JsonValueTest, DecodesStrings) {
  const std::pair<const char*, const char*> cases[] = {
      {R"("a\n\"\\\/")", "a\n\"\\/"},
      {R"("\u00e9\ud83d\ude80")", "é🚀"},
      {R"('it\'s "x"\\')", R"(it's "x"\)"},
      {"\"a\t\\n\"", "a\t\n"},
  };
  for (const auto& [written, text] : cases) EXPECT_EQ(JsonText(written), text);
  for (const char* bad : {R"("\q")", R"("\u12")", R"("\ud83d")", R"("\ude80")", R"("a"b)"}) {
    EXPECT_THROW(JsonText(bad), BadRow) << bad;
  }
}

TEST(JsonValueTest, AgreesWithNlohmannOnRandomDocuments) {
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    const nlohmann::json document = RandomJson(random, 0);
    const std::string text = document.dump(round % 3 - 1, ' ', /*ensure_ascii=*/round % 2 == 0);
    const std::vector<JsonItem> items = ParseJsonItems(text);
    ASSERT_EQ(items.size(), document.size()) << text;
    for (size_t i = 0; i < items.size(); ++i) {
      const auto& expected = document.is_array() ? document.at(i) : document.at(items[i].key);
      ASSERT_EQ(nlohmann::json::parse(items[i].value), expected) << text;
      if (!expected.is_string()) continue;
      ASSERT_EQ(JsonText(items[i].value), expected.get<std::string>());
    }
    for (size_t size = 1; size < text.size(); ++size) {
      if (text[size - 1] != text.back()) continue;  // Other cuts fail by their last character.
      ASSERT_THROW(ParseJsonItems(std::string_view(text).substr(0, size)), BadRow) << text;
    }
  }
}

}  // namespace
}  // namespace lakevec
