#include "lakevec/text/tokenizer.h"

#include "lakevec/base/testing.h"
#include "lakevec/text/folding.h"
#include "lakevec/text/stemmer.h"

namespace lakevec {
namespace {

// Each token as text@position.
std::string Tokens(std::string_view text) {
  Tokenizer tokenizer;
  std::string all;
  for (const Token& token : tokenizer.Tokenize(text))
    all += fmt::format("{}{}@{}", all.empty() ? "" : " ", token.text, token.position);
  return all;
}

TEST(TokenizerTest, CutsWordsAndKeepsIdentifiers) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", ""},
      {" ...- ", ""},
      {"Hello, World.", "hello@0 world@1"},
      {"ERR_CONN-42 in", "err_conn-42@0 err_conn@0 err@0 conn-42@1 conn@1 42@2 in@3"},
      {"v1.2.3.", "v1.2.3@0 v1@0 v@0 1.2@1 1@1 2.3@2 2@2 3@3"},
      {"a://b a----b", "a://b@0 a@0 b@1 a@2 b@3"},
      {"C++, c# and bug#7", "c++@0 c@0 c#@1 c@1 and@2 bug@3 7@4"},
      {"a1b2 a1b2c", "a1b2@0 a1@0 a@0 1b@1 1@1 b2@2 b@2 2@3 a1b2c@4"},
      {"C/C++ 1½ a\u200Bb", "c/c@0 c@0 c++@1 c@1 1@2 a@3 b@4"},
      {"Ada’s l'eau it'so", "ada@0 l@1 eau@2 it@3 so@4"},
      {"東京都 犬 x京", "東京@0 東@0 京都@1 京@1 都@2 犬@3 x@4 京@5"},
      {"ＡＢ cafe\u0301 Straße™s", "ab@0 café@1 strasse@2 s@3"},
      {"हिन्दी a\xFF"
       "b \xE6\x9D",
       "हिन्दी@0 a@1 b@2"},
  };
  for (const auto& [text, tokens] : cases) EXPECT_EQ(Tokens(text), tokens) << text;
}

TEST(TokenizerTest, CutsALongWordBetweenCharacters) {
  std::string word = "a";
  while (word.size() < kMaxTokenBytes - 1) word += "é";
  EXPECT_EQ(Tokens(word + "éé-b"), word + "@0 b@1");
}

TEST(FoldingTest, RemovesOnlyTheMarksThatPeopleLeaveOut) {
  EXPECT_EQ(FoldAccents("crèmełøœ"), "cremelooe");
  EXPECT_EQ(FoldAccents("ёжикй"), "ежикй");
  for (const char* word : {"हिन्दी", "がぱ", "서울"}) EXPECT_EQ(FoldAccents(word), word);
}

TEST(StemmerTest, StemsWordsButNotNames) {
  Stemmer english("english");
  EXPECT_EQ(english.TermsOf("connections").first, "connect");
  EXPECT_EQ(english.TermsOf("max_connections").first, "max_connections");
  EXPECT_EQ(english.TermsOf("résumés").second, "");
  const Terms terms = Stemmer("spanish").TermsOf("información");
  EXPECT_EQ(terms.first + " " + terms.second, "informacion inform");
  EXPECT_EQ(Stemmer("none").TermsOf("cafés").first, "cafes");
  EXPECT_EQ(ParseLanguage(" German"), "german");
  EXPECT_THAT([] { ParseLanguage("germn"); }, FailsWith(Errc::kInvalidArgument, "'german'"));
}

}  // namespace
}  // namespace lakevec
