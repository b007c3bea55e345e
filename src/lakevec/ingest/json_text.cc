#include "lakevec/ingest/json_text.h"

#include <arrow/result.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "lakevec/ingest/bad_row.h"

namespace lakevec {
namespace {

constexpr auto kStructural = [] {
  std::array<bool, 256> table{};
  for (const uint8_t c : std::string_view("[]{}\"'")) table.at(c) = true;
  return table;
}();

void SkipSpace(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

[[noreturn]] void FailSyntax(std::string_view expected, std::string_view rest) {
  if (rest.empty()) FailValue("malformed JSON: expected {}, but it ends", expected);
  FailValue("malformed JSON: expected {}, but found '{}'", expected,
            Excerpt(rest.substr(0, std::max<size_t>(rest.find_first_of("\r\n"), 1))));
}

// The place of the quote that closes the one at `open`.
size_t EndOfString(std::string_view text, size_t open) {
  for (size_t at = open; (at = text.find(text[open], at + 1)) != text.npos;) {
    if ((at - 1 - text.find_last_not_of('\\', at - 1)) % 2 == 0) return at;
  }
  FailSyntax("a closing quote", "");
}

size_t EndOfBrackets(std::string_view text) {
  for (size_t at = 0, depth = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (!kStructural[static_cast<uint8_t>(c)]) continue;
    if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      if (--depth == 0) return at;
    } else {
      at = EndOfString(text, at);
    }
  }
  FailSyntax("a closing bracket", "");
}

// A run of \\uXXXX, since two may make one character.
void UnescapeUnits(std::string_view& text, std::string& out) {
  std::u16string units;
  for (; text.starts_with("\\u"); text.remove_prefix(6)) {
    uint16_t unit = 0;
    if (text.size() < 6 ||
        std::from_chars(&text[2], text.data() + 6, unit, 16).ptr != text.data() + 6) {
      FailSyntax("four hexadecimal digits", text);
    }
    units += static_cast<char16_t>(unit);
  }
  const auto converted = arrow::util::UTF16StringToUTF8(units);
  if (!converted.ok()) FailValue("the text has half of a surrogate pair");
  out += *converted;
}

}  // namespace

std::string_view TakeJsonValue(std::string_view& text) {
  SkipSpace(text);
  if (text.empty()) FailSyntax("a value", text);
  const size_t size = text[0] == '[' || text[0] == '{' ? EndOfBrackets(text) + 1
                      : IsJsonString(text)
                          ? EndOfString(text, 0) + 1
                          : std::min(text.find_first_of(",:]} \t\r\n"), text.size());
  if (size == 0) FailSyntax("a value", text);
  return std::exchange(text, text.substr(size)).substr(0, size);
}

bool JsonItems::Take(char c) {
  SkipSpace(rest_);
  const bool there = rest_.starts_with(c);
  rest_.remove_prefix(there ? 1 : 0);
  return there;
}

bool JsonItems::Next() {
  const bool follows = std::exchange(first_, false) || Take(',');
  if (Take(is_object_ ? '}' : ']')) {
    SkipSpace(rest_);
    if (!rest_.empty()) FailSyntax("nothing more", rest_);
    return false;
  }
  if (!follows) FailSyntax("a comma or a closing bracket", rest_);
  if (is_object_) {
    if (rest_.empty() || !IsJsonString(rest_)) FailSyntax("a name in quotes", rest_);
    std::string scratch;
    quoted_key_ = TakeJsonValue(rest_);
    key_ = Unquote(quoted_key_, scratch);
    if (!Take(':')) FailSyntax("a colon", rest_);
  }
  value_ = TakeJsonValue(rest_);
  return true;
}

std::string_view Unquote(std::string_view value, std::string& scratch) {
  if (EndOfString(value, 0) + 1 != value.size()) FailSyntax("one string", value);
  std::string_view text = value.substr(1, value.size() - 2);
  if (text.find('\\') == text.npos) return text;
  scratch.clear();
  for (size_t at = 0; (at = text.find('\\')) != text.npos;) {
    scratch += text.substr(0, at);
    text.remove_prefix(at);
    if (text[1] == 'u') {
      UnescapeUnits(text, scratch);
      continue;
    }
    const size_t kind = std::string_view("\"'\\/bfnrt").find(text[1]);
    if (kind == text.npos) FailSyntax("an escape", text);
    scratch += "\"'\\/\b\f\n\r\t"[kind];
    text.remove_prefix(2);
  }
  return scratch.append(text);
}

std::string JsonText(std::string_view value) {
  if (value.empty() || IsJsonNull(value)) return "";
  std::string scratch;
  return std::string(IsJsonString(value) ? Unquote(value, scratch) : value);
}

std::string_view JsonMember(std::string_view object, std::string_view key) {
  if (!object.starts_with('{')) return {};
  for (JsonItems members(object); members.Next();) {
    if (members.key() == key) return members.value();
  }
  return {};
}

}  // namespace lakevec
