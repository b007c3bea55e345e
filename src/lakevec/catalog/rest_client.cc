#include "lakevec/catalog/rest_client.h"

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/catalog/catalog_options.h"
#include "lakevec/catalog/rest_json.h"
#include "lakevec/io/http.h"

namespace lakevec {
namespace {

constexpr size_t kLongestServerMessage = 400;

std::string CheckedUri(std::string_view given) {
  std::string uri(Trim(given));
  const size_t end = std::min(uri.find("://"), uri.size());
  const std::string scheme = Lower(uri.substr(0, end));
  while (uri.ends_with('/')) uri.pop_back();
  Require((scheme == "http" || scheme == "https") && uri.size() > end + 3 &&
              uri.find_first_of("@?# ") == uri.npos && Printable(uri) == uri,
          "a REST catalog's URI must be like https://host:port, without a user or a query");
  return uri.replace(0, end, scheme);
}

std::string BearerToken(const Properties& options) {
  const bool has_dlf_keys = !OptionsUnder(options, "dlf.").empty();
  const std::string provider =
      Lower(OptionOr(options, "token.provider", has_dlf_keys ? "dlf" : ""));
  if (provider == "dlf") {
    Fail(Errc::kUnsupported,
         "lakevec cannot sign requests as token.provider=dlf asks; it sends only bearer tokens");
  }
  // "bear" is Paimon's spelling.
  if (!provider.empty() && provider != "bear" && provider != "bearer") {
    Fail(Errc::kUnsupported, "lakevec knows no token.provider but bear, for a bearer token");
  }
  std::string token = OptionOr(options, "token");
  Require(provider.empty() || !token.empty(), "token.provider={} needs the option token", provider);
  return token;
}

double RestSetting(const Properties& options, const std::string& key, double fallback,
                   double most) {
  const std::string text = OptionOr(options, key);
  const double value = text.empty() ? fallback : ParseDouble(text).value_or(0);
  Require(value >= 1 && value <= most, "the catalog option {} must be from 1 to {}", key, most);
  return value;
}

// Empty unless `body` is a JSON object with text under `key`. A gateway's errors are not JSON.
std::string ErrorMember(const std::string& body, const char* key) try {
  return ReadJson(body, Errc::kCorrupt, [&](const Json& json) {
    return GetOptional<std::string>(json, key).value_or("");
  });
} catch (const Error&) {
  return "";
}

Errc CodeOfStatus(int status) {
  switch (status) {
    case 400:
      return Errc::kInvalidArgument;
    case 404:
      return Errc::kNotFound;
    case 409:
      return Errc::kAlreadyExists;
    case 501:
      return Errc::kUnsupported;
    default:
      return Errc::kIo;
  }
}

}  // namespace

const std::string& RestReply::BodyOrThrow() const {
  if (error) throw Error(*error);
  return body;
}

RestClient::RestClient(std::string_view uri, const Properties& options)
    : uri_(CheckedUri(uri)),
      options_(options),
      base_url_(uri_ + "/v1"),
      token_(BearerToken(options)),
      ca_file_(OptionOr(options, "rest.ca-file")),
      timeout_(static_cast<int64_t>(1000 * RestSetting(options, "rest.timeout", 60, 3600))),
      max_attempts_(static_cast<int>(RestSetting(options, "rest.max-attempts", 8, 100))) {
  if (!ca_file_.empty()) ca_file_ = ResolveLocalPath(ca_file_);
  SetHeaders();
  const std::string warehouse = OptionOr(options, "warehouse");
  const RestRequest request{
      warehouse.empty() ? "read the configuration, given no option warehouse,"
                        : "read the warehouse's configuration",
      warehouse.empty() ? "/config" : "/config?warehouse=" + EncodeUrl(warehouse)};
  options_ = Ask(*this, request, [&](const Json& json) {
    Properties merged = MapAt(json, "overrides");
    merged.insert(options.begin(), options.end());
    merged.merge(MapAt(json, "defaults"));
    return merged;
  });
  SetHeaders();
  if (const std::string prefix = OptionOr(options_, "prefix"); !prefix.empty()) {
    base_url_ += "/" + EncodeUrl(prefix);
  }
}

void RestClient::SetHeaders() {
  Properties values = {{"content-type", "application/json"}};
  for (const auto& [name, value] : OptionsUnder(options_, "header.")) values[Lower(name)] = value;
  if (!token_.empty()) values["authorization"] = "Bearer " + token_;
  headers_.clear();
  for (const auto& [name, value] : values) {
    Require(!name.empty() && EncodeUrl(name) == name,
            "a catalog option header.<name> has a name that no header can have");
    Require(Printable(value) == value, "the header {} would hold a control character", name);
    headers_.push_back(fmt::format("{}: {}", name, value));
  }
}

// A server may quote a header in its error, and perhaps only the start of it.
bool RestClient::ShowsSecret(std::string_view text) const {
  constexpr size_t kShortestSecret = 4;
  constexpr size_t kTellingPrefix = 8;
  std::vector<std::string> secrets = {token_};
  for (const auto& [name, value] : OptionsUnder(options_, "header.")) {
    std::ranges::move(SplitText(value, ' '), std::back_inserter(secrets));
  }
  return std::ranges::any_of(secrets, [&](const std::string& secret) {
    return secret.size() >= kShortestSecret &&
           text.find(secret.substr(0, kTellingPrefix)) != text.npos;
  });
}

Error RestClient::ErrorOf(const RestRequest& request, int status, const std::string& cause,
                          int attempts) const {
  std::vector<std::string> parts;
  if (status != 0) parts.push_back(fmt::format("HTTP {}", status));
  if (status == 401) {
    parts.emplace_back(token_.empty() ? "it wants the option token" : "the token was refused");
  }
  if (status == 403) parts.emplace_back("access is denied");
  if (!cause.empty() && !ShowsSecret(cause)) {
    parts.push_back(Printable(cause.substr(0, kLongestServerMessage)));
  }
  return {CodeOfStatus(status),
          fmt::format("cannot {} in the catalog at {}: {}{}", request.action, uri_, Join(parts),
                      attempts > 1 ? fmt::format(" ({} attempts)", attempts) : "")};
}

RestReply RestClient::Call(const RestRequest& request) const {
  const bool changes = request.method != "GET";
  const HttpRequest http{.method = request.method,
                         .url = base_url_ + request.path,
                         .headers = headers_,
                         .body = request.body,
                         .patience = timeout_,
                         .ca_file = ca_file_,
                         .send_once = changes};
  RestReply reply;
  for (int attempt = 1;; ++attempt) {
    HttpResponse response = Send(http);
    reply.status = response.status;
    reply.body = std::move(response.body);
    if (response.ok()) return reply;
    reply.in_doubt |= response.transient() && response.status != 429;
    // Paimon's servers answer 500 to a change that they find invalid, too.
    const bool may_pass = response.transient() && !(changes && response.status == 500);
    if (!may_pass || attempt == max_attempts_) {
      reply.resource_type = ErrorMember(reply.body, "resourceType");
      reply.error = ErrorOf(
          request, reply.status,
          reply.status == 0 ? response.failure : ErrorMember(reply.body, "message"), attempt);
      return reply;
    }
    PauseAsAsked(response);
    PauseBeforeRetry(attempt);
  }
}

void RestClient::FailMalformed(const RestRequest& request) const {
  Fail(Errc::kIo, "cannot {} in the catalog at {}: the reply is not that of a Paimon REST catalog",
       request.action, uri_);
}

}  // namespace lakevec
