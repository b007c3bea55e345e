// Cuts JSON into the text of its values, without reading them: a number keeps its digits, a vector
// goes to its own fast parser, and no tree is built. Python's single quotes are taken too.
// Failures are BadRow.
#pragma once

#include <string>
#include <string_view>

namespace lakevec {

// Removes the first value from `text`, and returns it.
std::string_view TakeJsonValue(std::string_view& text);

// The elements of an array, or the members of an object.
class JsonItems {
 public:
  // `text` starts with the bracket. Only space may follow the one that closes it.
  explicit JsonItems(std::string_view text)
      : rest_(text.substr(1)), is_object_(text.front() == '{') {}

  bool Next();
  const std::string& key() const { return key_; }
  std::string_view quoted_key() const { return quoted_key_; }  // Empty in an array.
  std::string_view value() const { return value_; }
  // Where it is, also after a failure.
  const char* position() const { return rest_.data(); }

 private:
  bool Take(char c);

  std::string_view rest_;
  bool is_object_;
  bool first_ = true;
  std::string key_;
  std::string_view quoted_key_;
  std::string_view value_;
};

inline bool IsJsonString(std::string_view value) { return value[0] == '"' || value[0] == '\''; }
inline bool IsJsonNull(std::string_view value) { return value == "null" || value == "None"; }

// The text of a string. It is in `scratch` if it had escapes.
std::string_view Unquote(std::string_view value, std::string& scratch);

// The text of a string, or the spelling of another value. Empty for null, and for no value.
std::string JsonText(std::string_view value);

// The value of an object's member. Empty if it has no such member, or is not an object.
std::string_view JsonMember(std::string_view object, std::string_view key);

}  // namespace lakevec
