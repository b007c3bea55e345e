// HTTP through libcurl, which is loaded on first use: a process without remote tables needs none.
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
  std::chrono::milliseconds patience{30'000};  // For connecting, and for any silence afterwards.
  std::string ca_file;                         // Empty for the system's.
  bool direct = false;                         // Passes by any proxy.
};

struct HttpResponse {
  int status = 0;                              // Zero if no whole reply came.
  std::string failure;                         // Why not.
  bool lasting = false;                        // Whether another try would fail as well.
  std::map<std::string, std::string> headers;  // By their names in lower case.
  std::string body;

  bool ok() const { return status / 100 == 2; }
  // Whether the network failed, or the server was busy or broken, so that another try may succeed.
  bool transient() const;
  // Empty if it is absent.
  std::string Header(const std::string& name) const;
};

// Thread-safe. Connections are kept for later requests. Throws if the thread's call is cancelled.
HttpResponse Send(const HttpRequest& request);

// Waits a random time, whose limit doubles with each attempt that has failed.
void PauseBeforeRetry(int failed_attempts);

// Percent-encodes all but the unreserved characters of RFC 3986, and those in `kept`.
std::string EncodeUrl(std::string_view text, std::string_view kept = "");

// Seconds since 1970; negative if it is no date.
int64_t ParseHttpDate(const std::string& text);

}  // namespace lakevec
