#include "lakevec/io/s3_client.h"

#include <algorithm>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/io/sigv4.h"
#include "lakevec/io/xml.h"

namespace lakevec {
namespace {

constexpr std::string_view kHostCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-";

bool FitsHostName(const std::string& text) {
  return !text.empty() && text.find_first_not_of(kHostCharacters) == text.npos;
}

// S3 sends its status before it copies a file or joins an upload's parts, and a failure after it.
bool FailedLate(const S3Request& request, const HttpResponse& reply) {
  return reply.ok() && request.method != "GET" && reply.body.find("<Error>") != std::string::npos;
}

bool IsPassing(const HttpResponse& reply) {
  return reply.transient() || reply.status == 409 ||
         XmlDocument(reply.body).Text("Code") == "RequestTimeout";
}

// The rest of an error's body may repeat the request's token.
std::string CauseOf(const HttpResponse& reply, const S3Keys& keys) {
  if (reply.status == 0) return reply.failure;
  std::string cause = fmt::format("HTTP {}", reply.status);
  if (reply.body.empty() && reply.status == 403) return cause + ", access is denied";
  const XmlDocument error(reply.body);
  for (const char* part : {"Code", "Message"}) {
    const std::string text = error.Text(part).substr(0, 300);
    const auto shows = [&](const std::string& secret) {
      return secret.size() > 7 && text.find(secret.substr(0, 32)) != text.npos;
    };
    if (!text.empty() && !shows(keys.secret) && !shows(keys.token)) cause += ", " + text;
  }
  return cause;
}

}  // namespace

S3Path::S3Path(std::string_view path) {
  path.remove_prefix(path.find("://") + 3);
  bucket = path.substr(0, path.find('/'));
  key = path.substr(std::min(path.size(), bucket.size() + 1));
}

// The URL must be in SigV4's canonical form, because SignForS3 signs it as it is.
std::string S3Client::UrlOf(const S3Request& request, const std::string& region) const {
  const S3Path path(request.path);
  std::string url = settings_.endpoint;
  if (url.empty()) {
    Require(FitsHostName(region), "the S3 region is not a name such as eu-west-1");
    url = fmt::format("https://s3.{}.amazonaws.com{}", region,
                      region.starts_with("cn-") ? ".cn" : "");
  }
  if (settings_.path_style || !FitsHostName(path.bucket)) {
    url += "/" + path.bucket + (request.to_bucket ? "" : "/");
  } else {
    url.insert(url.find("://") + 3, path.bucket + ".") += '/';
  }
  if (!request.to_bucket) url += EncodeUrl(path.key, "/");
  char separator = '?';
  for (const auto& [name, value] : request.query) {
    url += fmt::format("{}{}={}", std::exchange(separator, '&'), name, EncodeUrl(value));
  }
  return url;
}

std::string S3Client::RegionOf(const std::string& bucket) {
  const std::lock_guard lock(mutex_);
  const auto found = regions_.find(bucket);
  return found == regions_.end() ? settings_.region : found->second;
}

bool S3Client::LearnRegion(const std::string& bucket, const std::string& tried,
                           const HttpResponse& reply) {
  const std::string region = reply.Header("x-amz-bucket-region");
  if (region == tried || !FitsHostName(region)) return false;
  const std::lock_guard lock(mutex_);
  regions_[bucket] = region;
  return true;
}

HttpResponse S3Client::Call(const S3Request& request) {
  const std::string bucket = S3Path(request.path).bucket;
  for (int attempt = 1;; ++attempt) {
    const S3Keys keys = credentials_.Get();
    const std::string region = RegionOf(bucket);
    HttpRequest http{.method = request.method,
                     .url = UrlOf(request, region),
                     .headers = request.headers,
                     .body = request.body,
                     .patience = settings_.timeout,
                     .ca_file = settings_.ca_file};
    const std::string in_headers = keys.id + keys.token + region;
    Require(Printable(in_headers) == in_headers,
            "the S3 credentials or region hold a control character");
    if (!keys.id.empty()) SignForS3(http, keys, region, std::chrono::system_clock::now());

    HttpResponse reply = Send(http);
    const bool failed_late = FailedLate(request, reply);
    if ((reply.ok() && !failed_late) || std::ranges::count(request.outcomes, reply.status) > 0) {
      return reply;
    }
    const bool passing = LearnRegion(bucket, region, reply) || failed_late || IsPassing(reply);
    if (!passing || attempt == settings_.max_attempts) {
      Fail(reply.status == 404 ? Errc::kNotFound : Errc::kIo, "cannot {} {}: {}{}{}",
           request.action, request.path, CauseOf(reply, keys),
           reply.status == 0 && !endpoint().empty() ? " at " + endpoint() : "",
           attempt > 1 ? fmt::format(" ({} attempts)", attempt) : "");
    }
    PauseBeforeRetry(attempt);
  }
}

}  // namespace lakevec
