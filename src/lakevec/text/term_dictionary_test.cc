#include "lakevec/text/term_dictionary.h"

#include <map>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

TEST(TermDictionaryTest, FindsWhatAMapFinds) {
  std::mt19937 random(0);
  // With few letters, terms are each other's beginnings, and many share more than eight bytes.
  const auto random_term = [&] {
    std::string term = random() % 2 == 0 ? "" : "mmmmmmm";
    for (size_t left = 1 + random() % 6; left > 0; --left) term += "am\xE9"[random() % 3];
    return term;
  };
  for (const size_t count : {0, 1, 8, 9, 700}) {
    std::map<std::string, PostingsExtent> expected;
    while (expected.size() < count) expected[random_term()];
    TermDictionaryWriter writer;
    uint64_t offset = 0;
    for (auto& [term, extent] : expected) {
      extent = {static_cast<uint32_t>(1 + random() % 999), offset, random() % 999, random() % 99};
      offset += extent.bytes + extent.position_bytes;
      writer.Add(term, extent);
    }
    std::string bytes;
    writer.Finish(bytes);
    const TermDictionary dictionary(bytes);
    for (int i = 0; i < 5000; ++i) {
      const std::string term = random_term();
      const auto known = expected.find(term);
      ASSERT_EQ(dictionary.Find(term),
                known == expected.end() ? std::nullopt : std::optional(known->second))
          << term;
    }
  }
}

}  // namespace
}  // namespace lakevec
