#include <gmock/gmock.h>

#include "lakevec/base/error.h"
#include "lakevec/ingest/text/testing.h"

namespace lakevec {
namespace {

std::vector<std::string> DumpJson(std::string_view text) {
  return DumpRecords(*OpenJsonRecords(text));
}

TEST(JsonRecordsTest, ReadsEachArrangementOfRows) {
  const std::pair<const char*, std::vector<std::string>> cases[] = {
      {"{\"id\":1}\n\n{\"x\":NaN}\n", {"id|x", "1: 1", "3: -|NaN"}},
      {"{'id': 1, 't': 'a, b'}\n{'id': 2, 't': None}", {"id|t", "1: 1|'a, b'", "2: 2|None"}},
      {"{\"id\":1}\r\n{\"id\":2}\r\n", {"id", "1: 1", "2: 2"}},
      {"{\n\"id\":1}\n{\n\"id\":2}", {"id", "1: 1", "3: 2"}},
      {"[\n{\"id\":1},\n{\"id\":2}\n]", {"id", "2: 1", "3: 2"}},
      {R"({"id":1,"v":[0.5]})", {"id|v", "1: 1|[0.5]"}},
      {R"({"n":2,"rows":[{"id":1},{"id":2}]})", {"id", "1: 1", "1: 2"}},
      {R"({"id":[1,2],"x":[3,4]})", {"id|x", "1: 1|3", "1: 2|4"}},
      {R"({"id":{"0":7,"1":8}})", {"|id", "1: 0|7", "1: 1|8"}},
      {R"({"a":{"id":7},"b":{"id":8}})", {"|id", R"(1: "a"|7)", R"(1: "b"|8)"}},
      {R"({"columns":["id"],"index":[5],"data":[[7]]})", {"|id", "1: 5|7"}},
      {"[[1,2],[3,4]]", {"vector", "1: [1,2]", "1: [3,4]"}},
      {R"({"id":[0.5],"pad":[0],"x":null})",
       {"|vector", R"(1: "id"|[0.5])", R"(1: "pad"|[0])", R"(1: "x"|null)"}},
      {R"({"id":[1.0],"x":[0.5]})", {"id|x", "1: 1.0|0.5"}},
  };
  for (const auto& [text, rows] : cases) EXPECT_EQ(DumpJson(text), rows) << text;
}

TEST(JsonRecordsTest, ABadLineDoesNotAffectTheNext) {
  using testing::StartsWith;
  EXPECT_THAT(DumpJson("{\"id\":1}\n{\"id\":\"a\n7\n{\"id\":1,\"id\":2}\n{\"id\":5}"),
              testing::ElementsAre("id", "1: 1", StartsWith("2! malformed JSON"),
                                   StartsWith("3! expected a JSON object"), "4! it has 'id' twice",
                                   "5: 5"));
}

TEST(JsonRecordsTest, AFaultBetweenRowsEndsTheFile) {
  const std::pair<const char*, const char*> cases[] = {
      {" \n", "blank"},
      {"[{\"id\":1},\n{\"id\":2}\n{\"id\":3}]", "line 3: malformed JSON"},
      {"[{\"id\":1},\n{\"id\":", "line 2: malformed JSON"},
      {R"({"id":[1,2],"x":[3]})", "different rows"},
      {R"({"columns":["id"],"index":[5,6],"data":[[7]]})", "different lengths"},
  };
  for (const auto& test : cases) {
    EXPECT_THAT([&] { DumpJson(test.first); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(test.second)));
  }
}

}  // namespace
}  // namespace lakevec
