#include "lakevec/base/text.h"

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

TEST(Text, NumbersMustBeTheWholeText) {
  EXPECT_EQ(ParseInt("-9223372036854775808"), std::numeric_limits<int64_t>::min());
  EXPECT_EQ(ParseDouble("+1.5e2"), 150);
  for (const char* text : {"", "1x", " 1", "1.5", "+-1", "9223372036854775808"}) {
    EXPECT_EQ(ParseInt(text), std::nullopt) << text;
  }
}

TEST(Text, SuggestsOnlyWhatIsClose) {
  const std::vector<std::string> names = {"id", "embedding"};
  EXPECT_EQ(Suggest("Embeding", names), "did you mean 'embedding'?");
  EXPECT_EQ(Suggest("price", names), "the choices are id, embedding");
}

TEST(Text, PrintableKeepsLettersAndSpellsOutControls) {
  EXPECT_EQ(Printable("größe 🚀\n\x1b[2J\xC2\x9B\xFF"), "größe 🚀\\n\\x1b[2J\\xc2\\x9b\\xff");
}

}  // namespace
}  // namespace lakevec
