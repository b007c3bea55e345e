// Reads the JSON of a REST server's replies. Include this header only from .cc files.
#pragma once

#include "lakevec/catalog/rest_client.h"
#include "lakevec/format/json.h"

namespace lakevec {

// Returns read(the reply's JSON), or throws the reply's error.
template <typename Read>
auto ReadReply(const RestClient& client, const RestRequest& request, const RestReply& reply,
               Read read) {
  const std::string& body = reply.BodyOrThrow();
  try {
    return ReadJson(body, Errc::kCorrupt, read);
  } catch (const Error& error) {
    if (error.code() != Errc::kCorrupt) throw;
    client.FailMalformed(request);
  }
}

// The same, after sending the request.
template <typename Read>
auto Ask(const RestClient& client, const RestRequest& request, Read read) {
  return ReadReply(client, request, client.Call(request), read);
}

// The map `object[key]`, which may be absent or null, without its null values.
inline Properties MapAt(const Json& object, const char* key) {
  Properties map;
  const Json members = object.value(key, Json());
  if (!members.is_null() && !members.is_object()) Fail(Errc::kCorrupt, "{} is not a map", key);
  for (const auto& member : members.items()) {
    const Json& value = member.value();
    if (value.is_null()) continue;
    map[member.key()] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return map;
}

}  // namespace lakevec
