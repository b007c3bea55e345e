#include "lakevec/filter/tokens.h"

#include <array>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

// Each token as "kind[text]@offset", where the offset counts characters from 0.
std::string SpellTokens(std::string_view sql) {
  constexpr std::array kKinds = {"word", "name", "number", "text", "symbol", "end"};
  std::string out;
  for (const SqlToken& token : Tokenize(sql)) {
    out += fmt::format("{}{}[{}]@{}", out.empty() ? "" : " ",
                       kKinds.at(static_cast<size_t>(token.kind)), token.text,
                       token.position.character - 1);
  }
  return out;
}

TEST(Tokenize, GivesKindsTextsAndOffsets) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "end[]@0"},
      {" \t\r\n", "end[]@4"},
      {"a_1 größe", "word[a_1]@0 word[größe]@4 end[]@9"},
      {"a<=-1", "word[a]@0 symbol[<=]@1 symbol[-]@3 number[1]@4 end[]@5"},
      {"<>!===>=", "symbol[<>]@0 symbol[!=]@2 symbol[==]@4 symbol[>=]@6 end[]@8"},
      {"< >=", "symbol[<]@0 symbol[>=]@2 end[]@4"},
      {"(?,+)", "symbol[(]@0 symbol[?]@1 symbol[,]@2 symbol[+]@3 symbol[)]@4 end[]@5"},
      {".5 1. 1e-3 2E+4", "number[.5]@0 number[1.]@3 number[1e-3]@6 number[2E+4]@11 end[]@15"},
      {"1-2", "number[1]@0 symbol[-]@1 number[2]@2 end[]@3"},
      {"a->>b.c[", "word[a]@0 symbol[->>]@1 word[b]@4 symbol[.]@5 word[c]@6 symbol[[]@7 end[]@8"},
      {"12x", "number[12x]@0 end[]@3"},
      {"'it''s' ''", "text[it's]@0 text[]@8 end[]@10"},
      {R"('a\' '"?')", R"(text[a\]@0 text["?]@5 end[]@9)"},
      {R"("a ""b" `c``d`)", R"(name[a "b]@0 name[c`d]@8 end[]@14)"},
  };
  for (const auto& [sql, expected] : cases) EXPECT_EQ(SpellTokens(sql), expected) << sql;
}

TEST(Tokenize, NamesTheProblemAndItsPositionInCharacters) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a = 'b", "5: this ' is never closed"}, {"'a''", "1: this ' is never closed"},
      {"\"", "1: this \" is never closed"},    {"a `b'", "3: this ` is never closed"},
      {"a ! b", "3: unexpected '!'"},          {"a --1", "3: comments are not supported"},
      {"größe;", "6: unexpected ';'"},         {"\x1B", "1: unexpected '\\x1b'"},
  };
  for (const auto& test : cases) {
    EXPECT_THAT([&] { Tokenize(test.first); },
                FailsWith(Errc::kInvalidArgument, "filter, at position " + test.second));
  }
}

}  // namespace
}  // namespace lakevec
