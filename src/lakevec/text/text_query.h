// A keyword query, as the terms that score and the phrases that a row must have. Any text is a
// valid query: there are no operators, and a quote without a partner is punctuation.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/text/stemmer.h"
#include "lakevec/text/tokenizer.h"

namespace lakevec {

inline constexpr size_t kMaxQueryWords = 65'536;
inline constexpr size_t kMaxQueryBytes = 1 << 20;

// By default a row matches if it has any of the query's terms.
struct TextMatching {
  bool all_words = false;  // It must have every word, and an identifier's words in their order.
  bool phrases = false;    // It must have the words between double quotes, in their order.
};

struct TextQuery {
  struct Term {
    std::string text;
    // It scores once for each time that the query has it. An identifier counts for each of its
    // words, so that a row with the whole of it outranks one with the words scattered.
    uint32_t count = 0;
  };
  // A row has a word if it has any of these terms, which are indexes into `terms`.
  struct Word {
    std::vector<uint32_t> terms;
    uint32_t position;  // Within its phrase.

    auto operator<=>(const Word&) const = default;
  };
  using Phrase = std::vector<Word>;

  std::vector<Term> terms;       // Distinct.
  std::vector<Phrase> required;  // Distinct, and none is empty.
};

// For one thread at a time.
class QueryParser {
 public:
  QueryParser(const std::string& language, TextMatching matching)
      : stemmer_(language), matching_(matching) {}

  // Throws kInvalidArgument only if the text is beyond the limits above.
  TextQuery Parse(std::string_view text);

 private:
  Tokenizer tokenizer_;
  Stemmer stemmer_;
  TextMatching matching_;
};

}  // namespace lakevec
