// Removes the differences between spellings that a reader takes for the same word.
#pragma once

#include <string>
#include <string_view>

namespace lakevec {

// Replaces `folded` with the text under Unicode's NFKC_Casefold, which unifies case, width and
// composition. Typographic apostrophes and hyphens, and Arabic digits, become ASCII's. Symbols, and
// bytes that are not UTF-8, become spaces, so the result is always valid UTF-8.
void FoldCase(std::string_view text, std::string& folded);

// Returns a word that FoldCase gave, without its accents. Marks that tell words apart, such as the
// vowel signs of Indic scripts, stay.
std::string FoldAccents(std::string_view word);

bool IsAscii(std::string_view text);

// The first character of `text`, which must not be empty. Its code is negative if it is not UTF-8.
struct Character {
  int32_t code;
  size_t bytes;
};
Character FirstCharacter(std::string_view text);

}  // namespace lakevec
