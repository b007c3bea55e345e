#include "lakevec/io/http.h"

// CURLOPT_PROTOCOLS is deprecated, but libcurl has its successor only from 7.85 on.
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <mutex>
#include <thread>

#include "lakevec/base/context.h"
#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/io/counters.h"

namespace lakevec {
namespace {

constexpr unsigned kOldestCurl = 0x073d00;  // 7.61, which RHEL 8 has, is the oldest tested.
constexpr size_t kMaxIdleConnections = 64;
constexpr int kPollMillis = 50;

// libcurl's functions, looked up with dlsym.
class Curl {
  void* library_ = Open();

 public:
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name that is declared.
#define LAKEVEC_BIND(name) decltype(&curl_##name) name = Bind<decltype(name)>("curl_" #name)
  LAKEVEC_BIND(easy_cleanup);
  LAKEVEC_BIND(easy_getinfo);
  LAKEVEC_BIND(easy_init);
  LAKEVEC_BIND(easy_reset);
  LAKEVEC_BIND(easy_setopt);
  LAKEVEC_BIND(easy_strerror);
  LAKEVEC_BIND(getdate);
  LAKEVEC_BIND(global_init);
  LAKEVEC_BIND(multi_add_handle);
  LAKEVEC_BIND(multi_cleanup);
  LAKEVEC_BIND(multi_info_read);
  LAKEVEC_BIND(multi_init);
  LAKEVEC_BIND(multi_perform);
  LAKEVEC_BIND(multi_remove_handle);
  LAKEVEC_BIND(multi_wait);
  LAKEVEC_BIND(slist_append);
  LAKEVEC_BIND(slist_free_all);
  LAKEVEC_BIND(version_info);
#undef LAKEVEC_BIND
  const std::string user_agent =
      fmt::format("lakevec libcurl/{}", version_info(CURLVERSION_NOW)->version);

  static const Curl& Get() {
    static const Curl curl;
    return curl;
  }

 private:
  Curl() {
    if (version_info(CURLVERSION_NOW)->version_num < kOldestCurl) FailMissing("it is older");
    global_init(CURL_GLOBAL_DEFAULT);
  }

  [[noreturn]] static void FailMissing(std::string_view cause) {
    Fail(Errc::kUnsupported,
         "S3 needs libcurl 7.61 or later (on Debian, libcurl4), as does a REST catalog: {}", cause);
  }

  static void* Open() {
    if (void* library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL)) return library;
    FailMissing(dlerror());
  }

  template <typename Function>
  Function Bind(const char* name) const {
    void* address = dlsym(library_, name);
    if (address == nullptr) FailMissing("it is older");
    return reinterpret_cast<Function>(address);
  }
};

// Finds the system's CA bundle. libcurl's own default is the path of the distribution that it was
// built for, which may not be this one.
const char* SystemCaFile() {
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return nullptr;
}

size_t TakeBody(const char* data, size_t /*one*/, size_t size, void* response) noexcept try {
  static_cast<HttpResponse*>(response)->body.append(data, size);
  return size;
} catch (...) {
  return 0;
}

size_t TakeHeader(const char* data, size_t /*one*/, size_t size, void* response) noexcept try {
  const std::string_view line(data, size);
  if (const size_t colon = line.find(':'); colon != line.npos) {
    static_cast<HttpResponse*>(response)->headers[Lower(line.substr(0, colon))] =
        Trim(line.substr(colon + 1));
  }
  return size;
} catch (...) {
  return 0;
}

// A reusable connection, which runs one transfer at a time. It uses libcurl's multi interface
// because only that lets Perform check for cancellation every kPollMillis.
class Connection {
 public:
  ~Connection() {
    curl_.multi_remove_handle(multi_, easy_);
    curl_.easy_cleanup(easy_);
    curl_.multi_cleanup(multi_);
    curl_.slist_free_all(headers_);
  }

  HttpResponse Send(const HttpRequest& request) {
    if (multi_ == nullptr || easy_ == nullptr) Fail(Errc::kIo, "libcurl could not start");
    response_ = {};
    Configure(request);
    if (const CURLcode result = Perform(); result == CURLE_OK) {
      long status = 0;
      curl_.easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
      response_.status = static_cast<int>(status);
    } else {
      response_.failure = curl_.easy_strerror(result);
      // Before 7.62, a certificate for another host has the code 51.
      response_.lasting = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_OBSOLETE51 ||
                          result == CURLE_SSL_CACERT_BADFILE || result == CURLE_URL_MALFORMAT;
    }
    return std::move(response_);
  }

 private:
  template <typename Value>
  void Set(CURLoption option, Value value) {
    if (const CURLcode result = curl_.easy_setopt(easy_, option, value); result != CURLE_OK) {
      Fail(Errc::kIo, "libcurl refused option {}: {}", static_cast<int>(option),
           curl_.easy_strerror(result));
    }
  }

  void AddHeader(const char* header) {
    curl_slist* longer = curl_.slist_append(headers_, header);
    if (longer == nullptr) throw std::bad_alloc();
    headers_ = longer;
  }

  void Configure(const HttpRequest& request) {
    curl_.easy_reset(easy_);
    curl_.slist_free_all(std::exchange(headers_, nullptr));
    for (const std::string& header : request.headers) AddHeader(header.c_str());
    if (request.method == "PUT" || request.method == "POST") {
      const bool has_type = std::ranges::any_of(request.headers, [](const std::string& header) {
        return Lower(header).starts_with("content-type:");
      });
      if (!request.is_form && !has_type) AddHeader("Content-Type: application/octet-stream");
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      Set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
      Set(CURLOPT_EXPECT_100_TIMEOUT_MS, 0L);
    }
    if (request.method == "HEAD") Set(CURLOPT_NOBODY, 1L);
    Set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    Set(CURLOPT_HTTPHEADER, headers_);
    Set(CURLOPT_URL, request.url.c_str());
    Set(CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
    Set(CURLOPT_PATH_AS_IS, 1L);
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_USERAGENT, curl_.user_agent.c_str());
    Set(CURLOPT_MAXCONNECTS, 1L);
    Set(CURLOPT_BUFFERSIZE, 256L << 10);
    Set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(request.patience.count()));
    Set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    Set(CURLOPT_LOW_SPEED_TIME, static_cast<long>((request.patience.count() + 999) / 1000));
    if (request.send_once) Set(CURLOPT_FRESH_CONNECT, 1L);
    if (request.direct) Set(CURLOPT_NOPROXY, "*");
    static const char* const kSystemCaFile = SystemCaFile();
    if (const char* ca = request.ca_file.empty() ? kSystemCaFile : request.ca_file.c_str()) {
      Set(CURLOPT_CAINFO, ca);
    }
    Set(CURLOPT_WRITEFUNCTION, TakeBody);
    Set(CURLOPT_WRITEDATA, &response_);
    Set(CURLOPT_HEADERFUNCTION, TakeHeader);
    Set(CURLOPT_HEADERDATA, &response_);
  }

  CURLcode Perform() {
    // With no socket to watch, as while a name is resolved, multi_wait would return at once. An
    // entry that never becomes ready makes it sleep, as multi_poll does from 7.66 on.
    curl_waitfd never_ready = {.fd = CURL_SOCKET_BAD};
    curl_.multi_add_handle(multi_, easy_);
    for (int running = 0; curl_.multi_perform(multi_, &running) == CURLM_OK && running > 0;) {
      curl_.multi_wait(multi_, &never_ready, 1, kPollMillis, nullptr);
      CheckCancellation();
    }
    int others = 0;
    const CURLMsg* message = curl_.multi_info_read(multi_, &others);
    const CURLcode result = message != nullptr ? message->data.result : CURLE_FAILED_INIT;
    curl_.multi_remove_handle(multi_, easy_);
    return result;
  }

  const Curl& curl_ = Curl::Get();
  CURLM* multi_ = curl_.multi_init();
  CURL* easy_ = curl_.easy_init();
  curl_slist* headers_ = nullptr;
  HttpResponse response_;
};

class ConnectionPool {
 public:
  std::unique_ptr<Connection> Take() {
    const std::lock_guard lock(mutex_);
    // A forked child shares its parent's sockets, and even closing a TLS connection writes to one.
    // The child therefore leaks the inherited connections and starts a new list.
    if (std::exchange(process_, getpid()) != getpid()) idle_ = new Connections;
    if (idle_->empty()) return std::make_unique<Connection>();
    auto connection = std::move(idle_->back());
    idle_->pop_back();
    return connection;
  }

  void Return(std::unique_ptr<Connection> connection) {
    const std::lock_guard lock(mutex_);
    if (idle_->size() < kMaxIdleConnections) idle_->push_back(std::move(connection));
  }

 private:
  using Connections = std::vector<std::unique_ptr<Connection>>;

  std::mutex mutex_;  // Guards all below.
  pid_t process_ = 0;
  Connections* idle_ = nullptr;
};

}  // namespace

bool HttpResponse::transient() const {
  if (status == 0) return !lasting;
  return status == 408 || status == 429 || (status >= 500 && status != 501);
}

std::string HttpResponse::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpResponse Send(const HttpRequest& request) {
  static auto* const pool = new ConnectionPool;
  CheckCancellation();
  auto connection = pool->Take();
  HttpResponse response = connection->Send(request);
  pool->Return(std::move(connection));
  Counters::Add(Counter::kRemoteRequests);
  Counters::Add(Counter::kRemoteBytesWritten, request.body.size());
  Counters::Add(Counter::kRemoteBytesRead, response.body.size());
  return response;
}

void PauseBeforeRetry(int failed_attempts) {
  Counters::Add(Counter::kRemoteRetries);
  PauseAtRandom(std::chrono::milliseconds(50 << std::min(failed_attempts, 7)));
}

void PauseAsAsked(const HttpResponse& response) {
  const int64_t seconds = ParseInt(response.Header("retry-after")).value_or(0);
  for (int64_t left = 1000 * std::clamp<int64_t>(seconds, 0, 60); left > 0; left -= kPollMillis) {
    std::this_thread::sleep_for(std::chrono::milliseconds(kPollMillis));
    CheckCancellation();
  }
}

std::string EncodeUrl(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const bool plain = (c > 0 && std::isalnum(c) != 0) ||
                       std::string_view("-._~").find(c) != kept.npos || kept.find(c) != kept.npos;
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return encoded;
}

int64_t ParseHttpDate(const std::string& text) {
  return Curl::Get().getdate(text.c_str(), nullptr);
}

}  // namespace lakevec
