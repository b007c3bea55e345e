#include "lakevec/ingest/text/json_value.h"

#include <simdjson.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/records.h"

namespace lakevec {
namespace {

namespace ondemand = simdjson::ondemand;

// simdjson's parser, and a copy of the input with the padding that it reads beyond the end.
struct SimdjsonBuffers {
  ondemand::parser parser;
  std::string json;
  std::vector<std::pair<size_t, size_t>> starts;  // Scratch for ParseJsonItems.

  auto Iterate(size_t size) {
    json.resize(size + simdjson::SIMDJSON_PADDING, ' ');
    return parser.iterate(json.data(), size, json.size());
  }
};

// Small inputs reuse the thread's buffers. A large one gets its own, which are then freed.
SimdjsonBuffers& BuffersFor(size_t bytes, SimdjsonBuffers& own) {
  constexpr size_t kMaxReusedBytes = 1 << 20;
  thread_local SimdjsonBuffers reused;
  return bytes <= kMaxReusedBytes ? reused : own;
}

// Copies a container to `json`, with spaces in place of what strict JSON forbids: raw control
// characters, the contents of Python's single-quoted strings, and a comma after the last item.
// Every offset stays the same, so the items that simdjson finds can be cut from `text`.
void CopyAsStrictJson(std::string_view text, std::string& json) {
  json.resize(text.size());
  std::ranges::transform(text, json.begin(), [](uint8_t c) { return std::max<uint8_t>(c, ' '); });
  const bool has_apostrophe = text.find('\'') != text.npos;
  for (size_t at = 0; has_apostrophe && at < text.size(); ++at) {
    if (text[at] != '"' && text[at] != '\'') continue;
    const size_t open = std::exchange(at, EndOfJsonString(text, at));
    std::fill(&json[open], &json[at], ' ');
    json[open] = json[at] = '"';
  }
  const size_t last = json.find_last_not_of(' ', json.size() - 2);
  if (json[last] == ',' && last > json.find_first_not_of(' ', 1)) json[last] = ' ';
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
  SimdjsonBuffers own;
  SimdjsonBuffers& buffers = BuffersFor(value.size(), own);
  buffers.json = value;
  std::string_view contents;
  if (buffers.Iterate(value.size()).get_string().get(contents) != simdjson::SUCCESS) return false;
  decoded = contents;
  return true;
}

}  // namespace

std::vector<JsonItem> ParseJsonItems(std::string_view text, size_t max_items) {
  if (text.size() > kMaxRecordBytes) {
    FailValue("it is longer than {}", FormatBytes(kMaxRecordBytes));
  }
  const bool is_object = IsJsonObject(text);
  if (!text.ends_with(is_object ? '}' : ']')) {
    FailValue("malformed JSON: it does not end with '{}'; it may be cut off",
              is_object ? '}' : ']');
  }
  SimdjsonBuffers own;
  SimdjsonBuffers& buffers = BuffersFor(text.size(), own);
  CopyAsStrictJson(text, buffers.json);

  // The offset of each key and each value. An element of an array has its own offset for both.
  std::vector<std::pair<size_t, size_t>>& starts = buffers.starts;
  starts.clear();
  const auto check = [&](simdjson::error_code error) {
    if (error == simdjson::SUCCESS) return;
    const std::string_view rest = text.substr(starts.empty() ? 0 : starts.back().first);
    FailValue("malformed JSON in '{}': {}", Excerpt(rest.substr(0, rest.find_first_of("\r\n"))),
              simdjson::error_message(error));
  };
  const auto add = [&](const char* key, ondemand::value value) {
    const char* start = value.raw_json_token().data();
    starts.emplace_back((key != nullptr ? key : start) - buffers.json.data(),
                        start - buffers.json.data());
    if (starts.size() > max_items) {
      FailValue("it has more than {} {}", max_items, is_object ? "members" : "values");
    }
    // simdjson skips an unread value without checking it, and would take a string before a stray
    // colon for a key.
    if (*start == '"') check(value.get_raw_json_string().error());
    if (*start == ',' || *start == ':' || *start == ']' || *start == '}') {
      check(simdjson::TAPE_ERROR);
    }
  };
  ondemand::document document;
  check(buffers.Iterate(text.size()).get(document));
  if (is_object) {
    for (auto member : document.get_object()) {
      check(member.error());
      add(member.value_unsafe().key().raw() - 1, member.value_unsafe().value());
    }
  } else {
    for (auto element : document.get_array()) {
      check(element.error());
      add(nullptr, element.value_unsafe());
    }
  }
  if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) check(simdjson::TAPE_ERROR);

  // A key or value ends at the colon, comma or bracket that precedes offset `next`.
  const auto cut = [&](size_t start, size_t next) {
    const size_t separator = buffers.json.find_last_not_of(' ', next - 1);
    return text.substr(start, buffers.json.find_last_not_of(' ', separator - 1) + 1 - start);
  };
  std::vector<JsonItem> items(starts.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const auto [key, value] = starts[i];
    items[i].value = cut(value, i + 1 < items.size() ? starts[i + 1].first : text.size());
    if (is_object) items[i].quoted_key = cut(key, value);
  }
  // Decoding a key may overwrite `buffers`, so it comes last.
  for (size_t i = 0; is_object && i < items.size(); ++i)
    items[i].key = JsonText(items[i].quoted_key);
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

size_t EndOfJsonString(std::string_view text, size_t open) {
  for (size_t at = open; (at = text.find(text[open], at + 1)) != text.npos;) {
    const size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at;
  }
  FailValue("malformed JSON: expected a closing quote, but it ends");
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
