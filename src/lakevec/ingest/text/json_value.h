// Cuts JSON into its values, by matching brackets and quotes. Values are handed back as their
// original text, so a number keeps all its digits, NaN passes through, and a vector goes to
// ParseVector unconverted. Python's repr of a list or dict is accepted too, since pandas writes
// that into CSV cells. Malformed input throws BadRow.
//
// simdjson decodes the strings, but cannot do the cutting: it indexes a whole document in memory,
// of at most 4 GiB, whereas an array of rows or an object of columns may be larger than memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

// An element of an array or a member of an object. The views point into the container's text.
struct JsonItem {
  std::string_view value;
  std::string_view quoted_key;  // As written. Empty for an element of an array.
  std::string key;              // Without quotes and escapes.
};

inline bool IsJsonArray(std::string_view value) { return value.starts_with('['); }
inline bool IsJsonObject(std::string_view value) { return value.starts_with('{'); }
inline bool IsJsonString(std::string_view value) {
  return value.starts_with('"') || value.starts_with('\'');
}
inline bool IsJsonNull(std::string_view value) { return value == "null" || value == "None"; }

// Removes the first value from `text`, and returns it.
std::string_view TakeJsonValue(std::string_view& text);

// Yields the items of an array or object one at a time, in constant memory.
class JsonItemStream {
 public:
  // `text` starts with the opening bracket. Only space may follow the closing one.
  explicit JsonItemStream(std::string_view text)
      : rest_(text.substr(1)), is_object_(IsJsonObject(text)) {}

  // Advances to the next item. Returns false at the end of the container.
  bool Next();
  const JsonItem& item() const { return item_; }
  // The first unread byte. After a failure, that is where the fault lies.
  const char* position() const { return rest_.data(); }

 private:
  bool Take(char c);

  std::string_view rest_;
  bool is_object_;
  bool first_ = true;
  JsonItem item_;
};

// All items of `text`, which is one array or object with no space around it. Nested containers are
// only checked for balanced brackets. Throws if there are more than `max_items`.
std::vector<JsonItem> ParseJsonItems(std::string_view text, size_t max_items = SIZE_MAX);

// The value of the item called `key`, or an empty view if there is none.
std::string_view FindJsonMember(const std::vector<JsonItem>& members, std::string_view key);
// Likewise for unparsed text. A value that is not an object has no members.
std::string_view FindJsonMember(std::string_view object, std::string_view key);

// The first character after an array's opening bracket and any space, or zero for another value.
char FirstInside(std::string_view value);

// The contents of a string value: a view of `value`, or of `scratch` if escapes had to be decoded.
std::string_view Unquote(std::string_view value, std::string& scratch);

// The contents of a string, or any other value as it is written. Empty for null and for no value.
std::string JsonText(std::string_view value);

}  // namespace lakevec
