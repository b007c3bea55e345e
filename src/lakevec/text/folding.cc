#include "lakevec/text/folding.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>

namespace lakevec {
namespace {

// Normalizing sorts a run of combining marks in quadratic time, so text is normalized in pieces.
constexpr size_t kMostNormalizedBytes = 2048;

bool IsAsciiByte(char byte) { return static_cast<uint8_t>(byte) < 0x80; }
char LowerAscii(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }

// `text` must be valid UTF-8, so only a lack of memory can make this fail.
void AppendNormalized(std::string_view text, int options, std::string& out) {
  utf8proc_uint8_t* mapped = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text),
                                 &mapped, static_cast<utf8proc_option_t>(options));
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(mapped, std::free);
  out.append(reinterpret_cast<const char*>(mapped), size);
}

// Returns the ASCII character that takes the place of `code`, or 0 if there is none.
char PlainForm(int32_t code) {
  if (code == U'’' || code == U'ʼ') return '\'';
  if (code == U'‐' || code == U'‑') return '-';
  // Arabic's digits, and their Persian forms.
  for (const int32_t zero : {0x660, 0x6F0}) {
    if (code >= zero && code < zero + 10) return static_cast<char>('0' + code - zero);
  }
  // NFKC would make one word of "Java™" and of "1½", and would drop a space of no width.
  const bool is_fraction = (code >= 0xBC && code <= 0xBE) || (code >= 0x2150 && code <= 0x215F);
  return code < 0 || code == 0x200B || is_fraction ||
                 utf8proc_category(code) == UTF8PROC_CATEGORY_SO
             ? ' '
             : '\0';
}

bool IsAccent(int32_t mark, int32_t base) {
  const bool is_cyrillic = base >= 0x400 && base < 0x530;
  if (is_cyrillic && mark == 0x306) return false;  // The breve makes й, a letter of its own.
  if (mark >= 0x300 && mark < 0x370) return true;
  if (mark == 0x640) return true;  // Arabic's tatweel only stretches a word.
  // Hebrew's and Arabic's vowel points are left out of most text.
  return mark >= 0x591 && mark < 0x700 && utf8proc_category(mark) == UTF8PROC_CATEGORY_MN;
}

// Letters that people type without their strokes, although Unicode does not decompose them. The
// last two are the Persian forms of Arabic letters.
constexpr auto kPlainLetters = std::to_array<std::pair<int32_t, std::string_view>>({
    {U'æ', "ae"},
    {U'ð', "d"},
    {U'ø', "o"},
    {U'þ', "th"},
    {U'đ', "d"},
    {U'ħ', "h"},
    {U'ı', "i"},
    {U'ł', "l"},
    {U'œ', "oe"},
    {0x6A9, "\u0643"},
    {0x6CC, "\u064A"},
});

}  // namespace

bool IsAscii(std::string_view text) {
  char all = 0;  // This loop vectorizes, since it has no early exit.
  for (const char byte : text) all |= byte;
  return IsAsciiByte(all);
}

Character FirstCharacter(std::string_view text) {
  int32_t code = -1;
  const auto bytes =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  return bytes > 0 ? Character{code, static_cast<size_t>(bytes)} : Character{-1, 1};
}

void FoldCase(std::string_view text, std::string& folded) {
  constexpr int kNfkcCasefold =
      UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  folded.clear();
  std::string piece;
  while (!text.empty()) {
    // The last ASCII letter is normalized with what follows it, which may be its accent.
    const size_t ascii = std::ranges::find_if_not(text, IsAsciiByte) - text.begin();
    const size_t plain = ascii == text.size() || ascii == 0 ? ascii : ascii - 1;
    folded.resize(folded.size() + plain);
    std::ranges::transform(text.substr(0, plain), folded.end() - std::ptrdiff_t(plain), LowerAscii);
    piece = text.substr(plain, ascii - plain);
    text.remove_prefix(ascii);
    while (!text.empty() && !IsAsciiByte(text[0]) && piece.size() < kMostNormalizedBytes) {
      const auto [code, bytes] = FirstCharacter(text);
      const char other = PlainForm(code);
      piece += other != 0 ? std::string_view(&other, 1) : text.substr(0, bytes);
      text.remove_prefix(bytes);
    }
    if (!piece.empty()) AppendNormalized(piece, kNfkcCasefold, folded);
  }
}

std::string FoldAccents(std::string_view word) {
  if (IsAscii(word)) return std::string(word);
  std::string decomposed;
  AppendNormalized(word, UTF8PROC_STABLE | UTF8PROC_DECOMPOSE, decomposed);
  std::string bare;
  int32_t base = 0;
  for (std::string_view rest = decomposed; !rest.empty();) {
    const auto [code, bytes] = FirstCharacter(rest);
    if (!IsAccent(code, base)) {
      const auto* letter = std::ranges::find(kPlainLetters, code, [](auto& l) { return l.first; });
      bare += letter != kPlainLetters.end() ? letter->second : rest.substr(0, bytes);
      base = code;
    }
    rest.remove_prefix(bytes);
  }
  if (bare.empty()) return std::string(word);
  std::string composed;
  AppendNormalized(bare, UTF8PROC_STABLE | UTF8PROC_COMPOSE, composed);
  return composed;
}

}  // namespace lakevec
