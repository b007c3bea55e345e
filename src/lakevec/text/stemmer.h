// Turns a token into its *terms*, the strings that an index lists: its Snowball stem, without
// accents.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct sb_stemmer;

namespace lakevec {

inline constexpr const char* kDefaultLanguage = "english";

// Returns the name under which an index records the language. Throws kInvalidArgument if it is not
// known.
std::string ParseLanguage(std::string_view name);

struct Terms {
  std::string first;
  // Most stemmers know an ending only with its accents, and many people type none. So a word whose
  // stem depends on them has both stems as terms. Otherwise this is empty.
  std::string second;
};

// For one thread at a time.
class Stemmer {
 public:
  // `language` must be a result of ParseLanguage.
  explicit Stemmer(const std::string& language);

  // A token with digits or punctuation is taken for a name, and is not stemmed.
  Terms TermsOf(std::string_view token);

 private:
  std::string Stem(std::string_view word);

  std::unique_ptr<sb_stemmer, void (*)(sb_stemmer*)> snowball_;  // Null for the language "none".
  bool reads_accents_;
};

}  // namespace lakevec
