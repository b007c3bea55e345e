#include "lakevec/io/sigv4.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sodium/crypto_auth_hmacsha256.h>
#include <sodium/crypto_hash_sha256.h>

#include <array>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";
constexpr std::string_view kUnsignedPayload = "UNSIGNED-PAYLOAD";

using Digest = std::array<unsigned char, crypto_hash_sha256_BYTES>;

const unsigned char* Unsigned(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

Digest Sha256(std::string_view text) {
  Digest digest;
  crypto_hash_sha256(digest.data(), Unsigned(text), text.size());
  return digest;
}

Digest Hmac(std::span<const unsigned char> key, std::string_view text) {
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, key.data(), key.size());
  crypto_auth_hmacsha256_update(&state, Unsigned(text), text.size());
  Digest digest;
  crypto_auth_hmacsha256_final(&state, digest.data());
  return digest;
}

struct UrlParts {
  explicit UrlParts(std::string_view url) {
    const std::string_view default_port = url.starts_with("https:") ? ":443" : ":80";
    url.remove_prefix(url.find("://") + 3);
    if (const size_t mark = url.find('?'); mark != url.npos) {
      query = url.substr(mark + 1);
      url = url.substr(0, mark);
    }
    host = url.substr(0, url.find('/'));
    path = url.substr(host.size());
    if (host.ends_with(default_port)) host.remove_suffix(default_port.size());
  }

  std::string_view host;  // Without the scheme's default port, which a proxy may drop.
  std::string_view path;
  std::string_view query;
};

// The headers as they are signed: by lower-case name, with each run of spaces in a value made one.
std::map<std::string, std::string> CanonicalHeaders(const std::vector<std::string>& lines) {
  std::map<std::string, std::string> headers;
  for (const std::string_view line : lines) {
    const size_t colon = line.find(':');
    std::vector<std::string> words = SplitText(line.substr(colon + 1), ' ');
    std::erase(words, "");
    headers[Lower(line.substr(0, colon))] = Join(words, " ");
  }
  return headers;
}

}  // namespace

void SignForS3(HttpRequest& request, const S3Keys& keys, std::string_view region,
               std::chrono::system_clock::time_point now) {
  const UrlParts url(request.url);
  const std::string time =
      fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(now)));
  // Host is given here so that libcurl cannot spell it otherwise than it was signed.
  request.headers.push_back(fmt::format("Host: {}", url.host));
  request.headers.push_back(fmt::format("x-amz-content-sha256: {}", kUnsignedPayload));
  request.headers.push_back("x-amz-date: " + time);
  if (!keys.token.empty()) request.headers.push_back("x-amz-security-token: " + keys.token);

  std::string header_lines;
  std::vector<std::string> names;
  for (const auto& [name, value] : CanonicalHeaders(request.headers)) {
    header_lines += fmt::format("{}:{}\n", name, value);
    names.push_back(name);
  }
  const std::string signed_headers = Join(names, ";");
  const std::string canonical_request =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, url.path, url.query, header_lines,
                  signed_headers, kUnsignedPayload);

  const std::string date = time.substr(0, time.find('T'));
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", date, region);
  const std::string secret = "AWS4" + keys.secret;
  const Digest date_key = Hmac({Unsigned(secret), secret.size()}, date);
  const Digest signing_key = Hmac(Hmac(Hmac(date_key, region), "s3"), "aws4_request");
  const Digest signature =
      Hmac(signing_key, fmt::format("{}\n{}\n{}\n{:02x}", kAlgorithm, time, scope,
                                    fmt::join(Sha256(canonical_request), "")));
  request.headers.push_back(
      fmt::format("Authorization: {} Credential={}/{}, SignedHeaders={}, Signature={:02x}",
                  kAlgorithm, keys.id, scope, signed_headers, fmt::join(signature, "")));
}

}  // namespace lakevec
