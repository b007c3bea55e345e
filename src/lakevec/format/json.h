// Helpers for JSON codecs, which turn the JSON library's exceptions into Errors. Include this
// header only from .cc files: it is slow to compile.
#pragma once

#include <concepts>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>
#include <utility>

#include "lakevec/base/error.h"
#include "lakevec/format/properties.h"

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

// Like WriteJson, but replaces invalid UTF-8 instead of throwing. It is for reports, which are
// shown and not stored, and whose paths may be any bytes.
inline std::string WriteReport(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// The members of a JSON object. A value that is not a string becomes its JSON text.
Properties ToProperties(const Json& object, Errc blame);

// `value` as JSON, but null if it is zero or the empty string.
template <typename T>
Json OrNull(const T& value) {
  return value == T() ? Json() : Json(value);
}

// Reads `object[key]`, and throws kCorrupt unless it is an integer that fits T. The JSON library
// alone would cast any number, however large or fractional.
template <std::signed_integral T>
T GetInteger(const Json& object, const char* key) {
  const Json& value = object.at(key);
  const bool fits = value.is_number_unsigned()
                        ? std::in_range<T>(value.get<uint64_t>())
                        : value.is_number_integer() && std::in_range<T>(value.get<int64_t>());
  if (!fits) Fail(Errc::kCorrupt, "malformed JSON: {} is not a {}-bit integer", key, 8 * sizeof(T));
  return value.get<T>();
}

// Reads `object[key]`. Empty if the key is absent or its value is null.
template <typename T>
std::optional<T> GetOptional(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  if constexpr (std::signed_integral<T>) {
    return GetInteger<T>(object, key);
  } else {
    return found->template get<T>();
  }
}

template <typename T>
void PutOptional(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

}  // namespace lakevec
