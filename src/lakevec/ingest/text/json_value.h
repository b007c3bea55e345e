// Parses one row or cell of JSON with simdjson. Values are handed back as their original text, so a
// number keeps all its digits, NaN passes through, and a vector goes to ParseVector unconverted.
// Python's repr of a list or dict is accepted too, since pandas writes that into CSV cells.
// Malformed input throws BadRow.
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

// The items of `text`, which is one array or object with no space around it. Nested containers are
// only checked for balanced brackets. Throws if there are more than `max_items`.
std::vector<JsonItem> ParseJsonItems(std::string_view text, size_t max_items = SIZE_MAX);

// The value of the item called `key`, or an empty view if there is none.
std::string_view FindJsonMember(const std::vector<JsonItem>& members, std::string_view key);
// Likewise for unparsed text. A value that is not an object has no members.
std::string_view FindJsonMember(std::string_view object, std::string_view key);

inline bool IsJsonArray(std::string_view value) { return value.starts_with('['); }
inline bool IsJsonObject(std::string_view value) { return value.starts_with('{'); }
inline bool IsJsonString(std::string_view value) {
  return value.starts_with('"') || value.starts_with('\'');
}
inline bool IsJsonNull(std::string_view value) { return value == "null" || value == "None"; }

// The first character after an array's opening bracket and any space, or zero for another value.
char FirstInside(std::string_view value);

// The offset of the quote that closes the one at offset `open`.
size_t EndOfJsonString(std::string_view text, size_t open);

// The contents of a string value: a view of `value`, or of `scratch` if escapes had to be decoded.
std::string_view Unquote(std::string_view value, std::string& scratch);

// The contents of a string, or any other value as it is written. Empty for null and for no value.
std::string JsonText(std::string_view value);

}  // namespace lakevec
