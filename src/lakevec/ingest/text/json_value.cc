#include "lakevec/ingest/text/json_value.h"

#include <simdjson.h>

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/records.h"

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

// The offset of the quote that closes the one at offset `open`.
size_t EndOfJsonString(std::string_view text, size_t open) {
  for (size_t at = open; (at = text.find(text[open], at + 1)) != text.npos;) {
    const size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at;
  }
  FailValue("malformed JSON: expected a closing quote, but it ends");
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

// Spells a string that is in Python's syntax, or has raw control characters, as strict JSON.
std::string RequoteAsJson(std::string_view value) {
  std::string json = "\"";
  for (size_t at = 1; at + 1 < value.size(); ++at) {
    const bool escaped = value[at] == '\\';
    const char c = value[at += escaped ? 1 : 0];
    if (escaped && c != '\'') {
      json += {'\\', c};
    } else if (c == '"' || static_cast<uint8_t>(c) < ' ') {
      json += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      json += c;
    }
  }
  return json + '"';
}

bool DecodeJsonString(std::string_view value, std::string& decoded) {
  // A small string reuses the thread's parser. A large one gets its own, which is then freed.
  constexpr size_t kMaxReusedBytes = 1 << 20;
  thread_local simdjson::ondemand::parser reused;
  simdjson::ondemand::parser own;
  auto& parser = value.size() <= kMaxReusedBytes ? reused : own;
  const simdjson::padded_string json(value);
  std::string_view contents;
  if (parser.iterate(json).get_string().get(contents) != simdjson::SUCCESS) return false;
  decoded = contents;
  return true;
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

std::vector<JsonItem> ParseJsonItems(std::string_view text, size_t max_items) {
  if (text.size() > kMaxRecordBytes) {
    FailValue("it is longer than {}", FormatBytes(kMaxRecordBytes));
  }
  const bool is_object = IsJsonObject(text);
  if (!text.ends_with(is_object ? '}' : ']')) {
    FailValue("malformed JSON: it does not end with '{}'; it may be cut off",
              is_object ? '}' : ']');
  }
  std::vector<JsonItem> items;
  for (JsonItemStream stream(text); stream.Next();) {
    if (items.size() == max_items)
      FailValue("it has more than {} {}", max_items, is_object ? "members" : "values");
    items.push_back(stream.item());
  }
  return items;
}

std::string_view FindJsonMember(const std::vector<JsonItem>& members, std::string_view key) {
  const auto member = std::ranges::find(members, key, &JsonItem::key);
  return member == members.end() ? std::string_view() : member->value;
}

std::string_view FindJsonMember(std::string_view object, std::string_view key) {
  return IsJsonObject(object) ? FindJsonMember(ParseJsonItems(object), key) : std::string_view();
}

char FirstInside(std::string_view value) {
  const std::string_view inside = IsJsonArray(value) ? Trim(value.substr(1)) : "";
  return inside.empty() ? '\0' : inside.front();
}

std::string_view Unquote(std::string_view value, std::string& scratch) {
  if (EndOfJsonString(value, 0) + 1 != value.size()) {
    FailValue("malformed JSON: expected one string, but found '{}'", Excerpt(value));
  }
  if (value.find('\\') == value.npos) return value.substr(1, value.size() - 2);
  if (!DecodeJsonString(value, scratch) && !DecodeJsonString(RequoteAsJson(value), scratch)) {
    FailValue("malformed JSON: {} has an unknown escape, or half of a surrogate pair",
              Excerpt(value));
  }
  return scratch;
}

std::string JsonText(std::string_view value) {
  if (IsJsonNull(value)) return "";
  std::string scratch;
  return std::string(IsJsonString(value) ? Unquote(value, scratch) : value);
}

}  // namespace lakevec
