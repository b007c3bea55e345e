#include "lakevec/ingest/text/json_stream.h"

#include <algorithm>
#include <array>

#include "lakevec/ingest/text/bad_row.h"

namespace lakevec {
namespace {

constexpr auto kIsBracketOrQuote = [] {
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

// The offset of the bracket that closes the one with which `text` starts.
size_t EndOfBrackets(std::string_view text) {
  for (size_t at = 0, depth = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (!kIsBracketOrQuote[static_cast<uint8_t>(c)]) continue;
    if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      if (--depth == 0) return at;
    } else {
      at = EndOfJsonString(text, at);
    }
  }
  FailSyntax("a closing bracket", "");
}

}  // namespace

std::string_view TakeJsonValue(std::string_view& text) {
  SkipSpace(text);
  const size_t size = IsJsonArray(text) || IsJsonObject(text) ? EndOfBrackets(text) + 1
                      : IsJsonString(text)
                          ? EndOfJsonString(text, 0) + 1
                          : std::min(text.find_first_of(",:]} \t\r\n"), text.size());
  if (size == 0) FailSyntax("a value", text);
  return std::exchange(text, text.substr(size)).substr(0, size);
}

bool JsonItemStream::Take(char c) {
  SkipSpace(rest_);
  const bool there = rest_.starts_with(c);
  rest_.remove_prefix(there ? 1 : 0);
  return there;
}

bool JsonItemStream::Next() {
  const bool item_may_follow = std::exchange(first_, false) || Take(',');
  if (Take(is_object_ ? '}' : ']')) {
    SkipSpace(rest_);
    if (!rest_.empty()) FailSyntax("nothing more", rest_);
    return false;
  }
  if (!item_may_follow) FailSyntax("a comma or a closing bracket", rest_);
  if (is_object_) {
    if (!IsJsonString(rest_)) FailSyntax("a name in quotes", rest_);
    item_.quoted_key = TakeJsonValue(rest_);
    item_.key = JsonText(item_.quoted_key);
    if (!Take(':')) FailSyntax("a colon", rest_);
  }
  item_.value = TakeJsonValue(rest_);
  return true;
}

}  // namespace lakevec
