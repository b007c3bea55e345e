// Helpers for JSON codecs. Include it only from .cc files: it is slow to compile.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

#include "lakevec/base/error.h"

namespace lakevec {

using Json = nlohmann::ordered_json;

// Parses `text` and returns read(document). Bad syntax, a missing key or a value of the wrong type
// throws `blame`.
template <typename Read>
auto ReadJson(std::string_view text, Errc blame, Read read) {
  constexpr int kMaxDepth = 256;
  try {
    return read(Json::parse(text, [&](int depth, Json::parse_event_t, Json&) {
      if (depth > kMaxDepth) Fail(blame, "the JSON nests more than {} deep", kMaxDepth);
      return true;
    }));
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    Fail(blame, "malformed JSON: {}", what.substr(what.find("] ") + 2));
  }
}

inline std::string WriteJson(const Json& json, int indent = -1) {
  try {
    return json.dump(indent);
  } catch (const Json::exception&) {
    Fail(Errc::kInvalidArgument, "a name or an option is not valid UTF-8");
  }
}

// For a description that is not stored. A path in it can be any bytes.
inline std::string WriteReport(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// Null for zero, and for the empty string.
template <typename T>
Json OrNull(const T& value) {
  return value == T() ? Json() : Json(value);
}

// Absent and null mean the same.
template <typename T>
std::optional<T> GetOptional(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  return found->template get<T>();
}

template <typename T>
void PutOptional(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

}  // namespace lakevec
