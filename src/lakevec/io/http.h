// HTTP through libcurl, which is loaded on first use, so a process without remote tables does not
// need the library. Thread-safe.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  std::vector<std::string> headers;  // Each is "name: value".
  std::string_view body;
  bool is_form = false;
  // The timeout for connecting, and for any stall afterwards.
  std::chrono::milliseconds patience{30'000};
  std::string ca_file;  // Empty for the system's.
  bool direct = false;  // Bypasses any proxy.
  // Uses a new connection. If a pooled one breaks, libcurl sends the request again unnoticed.
  bool send_once = false;
};

struct HttpResponse {
  int status = 0;                              // Zero if no whole reply came.
  std::string failure;                         // libcurl's reason, when `status` is zero.
  bool lasting = false;                        // Whether a retry would meet the same `failure`.
  std::map<std::string, std::string> headers;  // By their names in lower case.
  std::string body;

  bool ok() const { return status / 100 == 2; }
  // Whether the network failed, or the server was busy or broken, so that another try may succeed.
  bool transient() const;
  // The header with this lower-case `name`, or the empty string.
  std::string Header(const std::string& name) const;
};

// Sends one request, without retries, on a pooled connection. A network failure is reported in the
// response. Throws kCancelled if the calling thread's operation is cancelled.
HttpResponse Send(const HttpRequest& request);

// Waits a random time, whose limit doubles with each attempt that has failed.
void PauseBeforeRetry(int failed_attempts);

// Waits for the seconds of the response's Retry-After header, if it has one, but at most a minute.
void PauseAsAsked(const HttpResponse& response);

// Percent-encodes all but the unreserved characters of RFC 3986, and those in `kept`.
std::string EncodeUrl(std::string_view text, std::string_view kept = "");

// Seconds since 1970, or a negative number if `text` is not a date.
int64_t ParseHttpDate(const std::string& text);

}  // namespace lakevec
