// Requests to the server of a REST catalog: their headers, their retries, and errors that show no
// secret. Immutable and thread-safe.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/format/properties.h"

namespace lakevec {

struct RestRequest {
  std::string action;  // Completes "cannot ...", as "open the table db.t" does.
  std::string path;    // Encoded, with any query. It follows /v1 and the server's prefix.
  std::string method = "GET";
  std::string body;
};

// The outcome of a request, after any retries.
struct RestReply {
  int status = 0;  // Zero if no reply came.
  std::string body;
  std::string resource_type;   // What a 404 or a 409 is about, such as TABLE or SNAPSHOT.
  std::optional<Error> error;  // Set unless the server reported success.
  // Whether some attempt failed in such a way that it may have taken effect, or may yet.
  bool in_doubt = false;

  // Throws `error`, if there is one.
  const std::string& BodyOrThrow() const;
};

class RestClient {
 public:
  // Asks the server for its configuration.
  RestClient(std::string_view uri, const Properties& options);

  // It holds no secret.
  const std::string& uri() const { return uri_; }
  // The server's defaults, under the caller's options, under the server's overrides.
  const Properties& options() const { return options_; }

  // Throws only kCancelled.
  RestReply Call(const RestRequest& request) const;

  // For a reply that is not as the protocol says. It does not quote the reply, which may be a
  // token.
  [[noreturn]] void FailMalformed(const RestRequest& request) const;

 private:
  void SetHeaders();
  Error ErrorOf(const RestRequest& request, int status, const std::string& cause,
                int attempts) const;
  bool ShowsSecret(std::string_view text) const;

  std::string uri_;
  Properties options_;
  std::string base_url_;
  std::string token_;
  std::vector<std::string> headers_;
  std::string ca_file_;
  std::chrono::milliseconds timeout_;
  int max_attempts_;
};

}  // namespace lakevec
