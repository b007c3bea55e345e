#include "lakevec/text/stemmer.h"

#include <libstemmer.h>

#include <algorithm>
#include <array>
#include <new>
#include <vector>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/text/folding.h"

namespace lakevec {
namespace {

constexpr const char* kNoLanguage = "none";

// These need no stemmer, and the Latin words among their text are mostly English.
constexpr auto kUnspacedLanguages =
    std::to_array<std::string_view>({"chinese", "japanese", "korean", "thai"});

std::string AlgorithmFor(const std::string& language) {
  return std::ranges::count(kUnspacedLanguages, language) > 0 ? kDefaultLanguage : language;
}

}  // namespace

std::string ParseLanguage(std::string_view name) {
  std::string language = Lower(Trim(name));
  std::vector<std::string> known = {kNoLanguage};
  known.insert(known.end(), kUnspacedLanguages.begin(), kUnspacedLanguages.end());
  for (const char** listed = sb_stemmer_list(); *listed != nullptr; ++listed)
    known.emplace_back(*listed);
  Require(std::ranges::count(known, language) > 0, "unknown language '{}'; {}", name,
          Suggest(language, known));
  return language;
}

Stemmer::Stemmer(const std::string& language)
    : snowball_(sb_stemmer_new(AlgorithmFor(language).c_str(), "UTF_8"), sb_stemmer_delete),
      reads_accents_(AlgorithmFor(language) != kDefaultLanguage) {
  if (!snowball_ && language != kNoLanguage) throw std::bad_alloc();
}

std::string Stemmer::Stem(std::string_view word) {
  const sb_symbol* stem =
      sb_stemmer_stem(snowball_.get(), reinterpret_cast<const sb_symbol*>(word.data()),
                      static_cast<int>(word.size()));
  if (stem == nullptr) throw std::bad_alloc();
  const auto size = static_cast<size_t>(sb_stemmer_length(snowball_.get()));
  return size == 0 ? std::string(word) : std::string(reinterpret_cast<const char*>(stem), size);
}

Terms Stemmer::TermsOf(std::string_view token) {
  const auto is_in_letter = [](char c) { return static_cast<uint8_t>(c) >= 'a'; };
  std::string bare = FoldAccents(token);
  if (!snowball_ || !std::ranges::all_of(token, is_in_letter)) return {std::move(bare)};
  Terms terms{Stem(bare)};
  if (reads_accents_ && bare != token) terms.second = FoldAccents(Stem(token));
  if (terms.second == terms.first) terms.second.clear();
  return terms;
}

}  // namespace lakevec
