#include "lakevec/io/s3_client.h"

#include <algorithm>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/io/md5.h"
#include "lakevec/io/sigv4.h"
#include "lakevec/io/xml.h"

namespace lakevec {
namespace {

// S3 sends its status before it copies a file or joins an upload's parts, and a failure after it.
bool FailedLate(const S3Request& request, const HttpResponse& reply) {
  return reply.ok() && request.method != "GET" && reply.body.find("<Error>") != std::string::npos;
}

// BadDigest means that the body was damaged on its way.
bool IsPassing(const HttpResponse& reply) {
  const std::string code = XmlDocument(reply.body).Text("Code");
  return reply.transient() || reply.status == 409 || code == "RequestTimeout" ||
         code == "BadDigest";
}

// The rest of an error's body may repeat the request's token.
std::string CauseOf(const HttpResponse& reply, const S3Keys& keys, const S3Encryption& encryption) {
  if (reply.status == 0) return reply.failure;
  std::string cause = fmt::format("HTTP {}", reply.status);
  if (reply.body.empty() && reply.status == 403) return cause + ", access is denied";
  // The reply to a HEAD has no body to say why.
  if (reply.body.empty() && reply.status == 400) {
    return cause + ", as when the credentials have expired or the SSE-C key does not suit the file";
  }
  const XmlDocument error(reply.body);
  for (const char* part : {"Code", "Message"}) {
    const std::string text = error.Text(part).substr(0, 300);
    const auto shows = [&](const std::string& secret) {
      return secret.size() > 7 && text.find(secret.substr(0, 32)) != text.npos;
    };
    if (!text.empty() && !shows(keys.secret) && !shows(keys.token) &&
        !shows(encryption.customer_key))
      cause += ", " + text;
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
  std::string url = settings_.endpoint.empty() ? AwsEndpoint("s3", region) : settings_.endpoint;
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

// S3 refuses a header of encryption on a request that has no use for it.
std::vector<std::string> S3Client::HeadersOf(const S3Request& request) const {
  std::vector<std::string> headers = request.headers;
  if (settings_.requester_pays) headers.emplace_back("x-amz-request-payer: requester");
  // Unlike x-amz-checksum-*, which several stores refuse, this is as old as S3 itself.
  if (request.method == "PUT" && !request.is_copy) {
    headers.push_back("Content-MD5: " + Md5InBase64(request.body));
  }

  const S3Encryption& encryption = settings_.encryption;
  const bool starts_file = request.query.contains("uploads") ||
                           (request.method == "PUT" && !request.query.contains("uploadId"));
  if (starts_file && !encryption.algorithm.empty()) {
    headers.push_back("x-amz-server-side-encryption: " + encryption.algorithm);
  }
  if (starts_file && !encryption.kms_key_id.empty()) {
    headers.push_back("x-amz-server-side-encryption-aws-kms-key-id: " + encryption.kms_key_id);
  }
  if (encryption.customer_key.empty() || request.to_bucket || request.method == "DELETE") {
    return headers;
  }
  const auto add_customer_key = [&](const std::string& prefix) {
    headers.push_back(prefix + "-customer-algorithm: AES256");
    headers.push_back(prefix + "-customer-key: " + encryption.customer_key);
    headers.push_back(prefix + "-customer-key-MD5: " + encryption.customer_key_md5);
  };
  add_customer_key("x-amz-server-side-encryption");
  if (request.is_copy) add_customer_key("x-amz-copy-source-server-side-encryption");
  return headers;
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
  const std::vector<std::string> headers = HeadersOf(request);
  for (int attempt = 1;; ++attempt) {
    const S3Keys keys = credentials_.Get();
    const std::string region = RegionOf(bucket);
    HttpRequest http{.method = request.method,
                     .url = UrlOf(request, region),
                     .headers = headers,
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
           request.action, request.path, CauseOf(reply, keys, settings_.encryption),
           reply.status == 0 && !endpoint().empty() ? " at " + endpoint() : "",
           attempt > 1 ? fmt::format(" ({} attempts)", attempt) : "");
    }
    PauseBeforeRetry(attempt);
  }
}

}  // namespace lakevec
