// Cuts text into *words*, each of which takes one position. A word is a run of letters, a run of
// digits, or one character of a script that is written without spaces. Other tokens span several
// words, and stand at the position of their first:
//
//   text        ERR_CONN-42 in 東京
//   position    0             1         2    3    4      5
//   word        err           conn      42   in   東     京
//   pair        err_conn      conn-42             東京
//   whole       err_conn-42
//
// By its pairs, an identifier is also found inside a longer one, such as a path.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

// A longer word is cut to this length, and a longer identifier is found only by its words.
inline constexpr size_t kMaxTokenBytes = 128;

struct Token {
  enum Kind : uint8_t {
    kWord,
    kCharacter,   // A word that is one character of an unspaced run of two or more.
    kIdentifier,  // Words with no space between them, such as v1.2.3, or a pair of those.
    kBigram,      // Two neighbouring characters of a script without spaces.
  };

  std::string_view text;  // With its case folded.
  uint32_t position;
  Kind kind;
  uint8_t words = 1;  // How many it spans.
};

// For one thread at a time.
class Tokenizer {
 public:
  // Accepts any bytes. The tokens come by position, and are valid until the next call.
  std::span<const Token> Tokenize(std::string_view text);

 private:
  // Each of these reads what begins at `at`, and returns where it ends.
  size_t ReadIdentifier(size_t at);
  size_t ReadLettersAndDigits(size_t at);
  size_t ReadUnspaced(size_t at);
  void AddIdentifiers(size_t first, size_t end);
  void AddWord(size_t begin, size_t end, Token::Kind kind = Token::kWord);

  std::string folded_;
  std::vector<Token> tokens_;
  std::vector<Token> words_;  // Those of the identifier that is being added.
  uint32_t position_ = 0;     // Of the next word.
};

}  // namespace lakevec
