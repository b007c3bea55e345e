#include "lakevec/text/tokenizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <memory>

#include "lakevec/base/text.h"
#include "lakevec/text/folding.h"

namespace lakevec {
namespace {

// A code such as "rtx4090ti" is cut where letters and digits meet. One that would have more pieces
// than this, such as a hash, stays one word.
constexpr size_t kMostPiecesOfCode = 4;
// As in "://".
constexpr size_t kMostConnectors = 3;

enum class Class : uint8_t { kOther, kLetter, kDigit, kConnector, kMark, kUnspaced };

constexpr auto kAsciiClasses = [] {
  std::array<Class, 128> classes = {};
  for (char c = 'a'; c <= 'z'; ++c) classes[c] = Class::kLetter;
  for (char c = '0'; c <= '9'; ++c) classes[c] = Class::kDigit;
  for (const char c : std::string_view("_-./:@")) classes[c] = Class::kConnector;
  return classes;
}();

// The blocks of the scripts that do not put spaces between words. Korean does, but joins particles
// to its words.
constexpr auto kUnspacedBlocks = std::to_array<std::pair<int32_t, int32_t>>({
    {0x0E00, 0x0EFF},    // Thai and Lao
    {0x1000, 0x109F},    // Myanmar
    {0x1100, 0x11FF},    // Hangul jamo
    {0x1780, 0x17FF},    // Khmer
    {0x3005, 0x9FFF},    // Kana, Bopomofo and Han
    {0xAC00, 0xD7FF},    // Hangul syllables
    {0xF900, 0xFAFF},    // Han compatibility
    {0x20000, 0x3FFFF},  // Han extensions
});

Class ClassOf(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  if (category == UTF8PROC_CATEGORY_ND) return Class::kDigit;
  if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NO) return Class::kOther;
  for (const auto& [first, last] : kUnspacedBlocks) {
    if (code >= first && code <= last) return Class::kUnspaced;
  }
  const bool is_mark = category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME;
  return is_mark ? Class::kMark : Class::kLetter;
}

struct Classified {
  Class type;
  size_t bytes;

  bool starts_word() const { return type == Class::kLetter || type == Class::kDigit; }
};

// `at` may be the text's size, where a std::string has a zero byte.
inline Classified Classify(const std::string& text, size_t at) {
  if (const auto byte = static_cast<uint8_t>(text[at]); byte < 0x80)
    return {kAsciiClasses[byte], 1};
  const auto [code, bytes] = FirstCharacter(std::string_view(text).substr(at));
  return {ClassOf(code), bytes};
}

// The length of the "++" of C++ or the "#" of C#, if `rest` begins with one.
size_t SignsOfName(std::string_view rest) {
  return rest.starts_with("++") ? 2 : rest.starts_with('#') ? 1 : 0;
}

}  // namespace

std::span<const Token> Tokenizer::Tokenize(std::string_view text) {
  FoldCase(text, folded_);
  tokens_.clear();
  position_ = 0;
  for (size_t at = 0; at < folded_.size();) {
    const Classified next = Classify(folded_, at);
    at = next.starts_word()              ? ReadIdentifier(at)
         : next.type == Class::kUnspaced ? ReadUnspaced(at)
                                         : at + next.bytes;
  }
  return tokens_;
}

void Tokenizer::AddWord(size_t begin, size_t end, Token::Kind kind) {
  end = std::min(end, begin + kMaxTokenBytes);
  while (!StartsCharacter(folded_[end])) --end;
  tokens_.push_back({{&folded_[begin], end - begin}, position_++, kind});
}

// Puts an identifier and its pairs among its words, which are the tokens from `first` on. It ends
// at `end`, which is past any signs such as those of C++.
void Tokenizer::AddIdentifiers(size_t first, size_t end) {
  words_.assign(tokens_.begin() + static_cast<ptrdiff_t>(first), tokens_.end());
  tokens_.resize(first);
  const auto add = [&](const Token& from, const char* to, size_t words) {
    const std::string_view text(std::to_address(from.text.begin()), to);
    if (text.size() <= kMaxTokenBytes)
      tokens_.push_back({text, from.position, Token::kIdentifier, static_cast<uint8_t>(words)});
  };
  const auto end_of = [](const Token& word) { return word.text.data() + word.text.size(); };
  const bool has_signs = folded_[end - 1] == '+' || folded_[end - 1] == '#';
  if (words_.size() > 2) add(words_[0], end_of(words_.back()), words_.size());
  for (size_t i = 0; i < words_.size(); ++i) {
    if (i + 1 < words_.size()) {
      add(words_[i], end_of(words_[i + 1]), 2);
    } else if (has_signs) {
      add(words_[i], &folded_[end], 1);
    }
    tokens_.push_back(words_[i]);
  }
}

size_t Tokenizer::ReadIdentifier(size_t at) {
  const size_t first = tokens_.size();
  size_t end = ReadLettersAndDigits(at);
  for (;;) {
    size_t next = end;
    while (next - end < kMostConnectors && Classify(folded_, next).type == Class::kConnector)
      ++next;
    if (next == end || !Classify(folded_, next).starts_word()) break;
    end = ReadLettersAndDigits(next);
  }
  const std::string_view rest = std::string_view(folded_).substr(end);
  size_t signs = SignsOfName(rest);
  if (signs == 1 && Classify(folded_, end + 1).starts_word()) signs = 0;
  if (tokens_.size() > first + 1 || signs > 0) AddIdentifiers(first, end + signs);
  const bool is_possessive = rest.starts_with("'s") && !Classify(folded_, end + 2).starts_word();
  return is_possessive ? end + 2 : end;
}

size_t Tokenizer::ReadLettersAndDigits(size_t at) {
  std::array<size_t, kMostPiecesOfCode + 1> starts = {at};
  size_t pieces = 0;
  Classified next = Classify(folded_, at);
  for (; next.starts_word(); ++pieces) {
    if (pieces < kMostPiecesOfCode) starts[pieces] = at;
    for (const Class type = next.type; next.type == type || next.type == Class::kMark;) {
      at += next.bytes;
      next = Classify(folded_, at);
    }
  }
  if (pieces > kMostPiecesOfCode) pieces = 1;
  starts[pieces] = at;
  for (size_t i = 0; i < pieces; ++i) AddWord(starts[i], starts[i + 1]);
  return at;
}

size_t Tokenizer::ReadUnspaced(size_t at) {
  const size_t begin = at;
  for (Classified own = Classify(folded_, at); own.type == Class::kUnspaced;) {
    const Classified next = Classify(folded_, at + own.bytes);
    const bool has_next = next.type == Class::kUnspaced;
    if (has_next)
      tokens_.push_back({{&folded_[at], own.bytes + next.bytes}, position_, Token::kBigram, 2});
    AddWord(at, at + own.bytes, has_next || at > begin ? Token::kCharacter : Token::kWord);
    at += own.bytes;
    own = next;
  }
  return at;
}

}  // namespace lakevec
