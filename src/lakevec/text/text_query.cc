#include "lakevec/text/text_query.h"

#include <algorithm>
#include <array>
#include <map>

#include "lakevec/base/error.h"

namespace lakevec {
namespace {

// Keyboards put typographic quotes in the place of straight ones.
constexpr auto kQuotes =
    std::to_array<std::string_view>({"\"", "“", "”", "„", "«", "»", "「", "」", "＂"});

// Cuts `text` at its quotes, so that every second piece lies between a pair of them.
std::vector<std::string_view> CutAtQuotes(std::string_view text) {
  std::vector<std::string_view> pieces;
  size_t begin = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    for (const std::string_view quote : kQuotes) {
      if (!text.substr(at).starts_with(quote)) continue;
      pieces.push_back(text.substr(begin, at - begin));
      begin = at + quote.size();
    }
  }
  if (pieces.size() % 2 == 1) pieces.emplace_back();  // The last quote opens nothing.
  pieces.push_back(text.substr(begin));
  return pieces;
}

}  // namespace

TextQuery QueryParser::Parse(std::string_view text) {
  Require(text.size() <= kMaxQueryBytes, "the text to search for has {} bytes; the limit is {}",
          text.size(), kMaxQueryBytes);
  TextQuery query;
  std::map<std::string, uint32_t> numbers;
  const auto add_terms = [&](const Token& token) {
    TextQuery::Word word{{}, token.position};
    const Terms terms = stemmer_.TermsOf(token.text);
    for (const std::string* term : {&terms.first, &terms.second}) {
      if (term->empty()) continue;
      const auto [known, is_new] = numbers.try_emplace(*term, query.terms.size());
      if (is_new) query.terms.push_back({*term});
      query.terms[known->second].count += token.kind == Token::kIdentifier ? token.words : 1;
      word.terms.push_back(known->second);
    }
    return word;
  };

  const auto pieces = matching_.phrases ? CutAtQuotes(text) : std::vector{text};
  size_t words = 0;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const std::span<const Token> tokens = tokenizer_.Tokenize(pieces[i]);
    if (tokens.empty()) continue;
    words += tokens.back().position + 1;
    Require(words <= kMaxQueryWords, "the text to search for has more than {} words",
            kMaxQueryWords);
    const bool is_quoted = i % 2 == 1;
    if (is_quoted) query.required.emplace_back();
    uint32_t phrase_end = 0;  // Under all_words, a word before this position joins the last phrase.
    for (const Token& token : tokens) {
      if (token.kind == Token::kCharacter) continue;  // Its bigrams say more.
      TextQuery::Word word = add_terms(token);
      if (!is_quoted && !matching_.all_words) continue;
      if (!is_quoted && token.position >= phrase_end) query.required.emplace_back();
      if (token.kind == Token::kIdentifier)
        phrase_end = std::max(phrase_end, token.position + token.words);
      // Requiring an identifier's words is enough, unless it has signs too, as C++ does.
      if (token.kind != Token::kIdentifier || token.words == 1)
        query.required.back().push_back(std::move(word));
    }
  }
  for (TextQuery::Phrase& phrase : query.required) {
    for (const uint32_t first = phrase[0].position; TextQuery::Word& word : phrase)
      word.position -= first;
  }
  std::ranges::sort(query.required);
  query.required.erase(std::unique(query.required.begin(), query.required.end()),
                       query.required.end());
  return query;
}

}  // namespace lakevec
