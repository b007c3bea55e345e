#include "lakevec/io/s3_credentials.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/io/http.h"
#include "lakevec/io/xml.h"

namespace lakevec {
namespace {

// Each source hands out new keys at least five minutes before the old ones expire.
constexpr std::chrono::minutes kLifetime(4);
constexpr std::chrono::seconds kRetryPause(10);
constexpr std::chrono::seconds kLocalPatience(1);
// Outside EC2 nothing answers, and whoever forgot their keys should soon be told so.
constexpr int kMaxInstanceProbes = 3;

std::string ReadToken(const std::string& path) {
  return std::string(Trim(LocalFileSystem()->Open(path)->ReadAll().bytes));
}

// STS reports these passing failures with the status 400.
bool IsStsBusy(const HttpResponse& response) {
  const std::string code = XmlDocument(response.body).Text("Code");
  return code == "Throttling" || code == "IDPCommunicationError";
}

HttpResponse SendWithRetries(const HttpRequest& request, int attempts) {
  for (int attempt = 1;; ++attempt) {
    HttpResponse response = Send(request);
    if (attempt == attempts || !(response.transient() || IsStsBusy(response))) return response;
    PauseBeforeRetry(attempt);
  }
}

std::string BodyOf(HttpResponse response, const char* source) {
  if (response.ok()) return std::move(response.body);
  Fail(Errc::kIo, "cannot get S3 credentials from {}: {}", source,
       response.status == 0 ? response.failure : fmt::format("HTTP {}", response.status));
}

S3Keys KeysInJson(const std::string& text) {
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto field = [&](const char* name) {
    return json.contains(name) && json[name].is_string() ? json[name].get<std::string>() : "";
  };
  return {field("AccessKeyId"), field("SecretAccessKey"), field("Token")};
}

}  // namespace

std::string S3Credentials::Variable(const std::string& name) const {
  const auto found = settings_.environment.find(name);
  return found == settings_.environment.end() ? "" : found->second;
}

S3Keys S3Credentials::OfWebIdentity() const {
  std::string endpoint = Variable("AWS_ENDPOINT_URL_STS");
  if (endpoint.empty()) endpoint = AwsEndpoint("sts", settings_.region);
  const std::string session = Variable("AWS_ROLE_SESSION_NAME");
  const std::string form = fmt::format(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}&"
      "WebIdentityToken={}",
      EncodeUrl(Variable("AWS_ROLE_ARN")), EncodeUrl(session.empty() ? "lakevec" : session),
      EncodeUrl(ReadToken(Variable("AWS_WEB_IDENTITY_TOKEN_FILE"))));
  const HttpRequest request{.method = "POST",
                            .url = endpoint,
                            .body = form,
                            .is_form = true,
                            .patience = settings_.timeout,
                            .ca_file = settings_.ca_file};
  const XmlDocument xml(BodyOf(SendWithRetries(request, attempts_), "STS"));
  return {xml.Text("AccessKeyId"), xml.Text("SecretAccessKey"), xml.Text("SessionToken")};
}

S3Keys S3Credentials::OfContainer() const {
  const std::string relative = Variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  HttpRequest request{.url = relative.empty() ? Variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                                              : "http://169.254.170.2" + relative,
                      .patience = settings_.timeout,
                      .direct = true};
  const std::string file = Variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  const std::string token =
      file.empty() ? Variable("AWS_CONTAINER_AUTHORIZATION_TOKEN") : ReadToken(file);
  if (!token.empty()) request.headers.push_back("Authorization: " + token);
  return KeysInJson(BodyOf(SendWithRetries(request, attempts_), "the container"));
}

S3Keys S3Credentials::OfInstance() const {
  constexpr const char* kAdvice =
      "there are no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, give storage "
      "options, or for a public bucket set the option anonymous";
  Require(Lower(Variable("AWS_EC2_METADATA_DISABLED")) != "true", "{}", kAdvice);
  std::string service = Variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
  if (service.empty()) service = "http://169.254.169.254";
  if (service.ends_with('/')) service.pop_back();
  const HttpRequest probe{.method = "PUT",
                          .url = service + "/latest/api/token",
                          .headers = {"X-aws-ec2-metadata-token-ttl-seconds: 60"},
                          .patience = kLocalPatience,
                          .direct = true};
  HttpResponse reply = SendWithRetries(probe, std::min(attempts_, kMaxInstanceProbes));
  Require(reply.ok() || (reply.status != 0 && reply.transient()), "{}", kAdvice);
  const std::string session = BodyOf(std::move(reply), "the instance");
  HttpRequest request{.url = service + "/latest/meta-data/iam/security-credentials/",
                      .headers = {fmt::format("X-aws-ec2-metadata-token: {}", Trim(session))},
                      .patience = kLocalPatience,
                      .direct = true};
  request.url +=
      SplitText(BodyOf(SendWithRetries(request, attempts_), "the instance"), '\n').front();
  return KeysInJson(BodyOf(SendWithRetries(request, attempts_), "the instance"));
}

S3Keys S3Credentials::Get() {
  if (settings_.anonymous || !settings_.keys.id.empty()) return settings_.keys;
  const auto now = std::chrono::system_clock::now();
  const std::lock_guard lock(mutex_);
  if (now < renewal_) return keys_;
  // Requests that waited for a fetch share its failure, so that their retries do not add up.
  if (failure_ && now < failed_at_) throw Error(*failure_);
  try {
    const bool contained = !Variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").empty() ||
                           !Variable("AWS_CONTAINER_CREDENTIALS_FULL_URI").empty();
    const S3Keys fresh = !Variable("AWS_WEB_IDENTITY_TOKEN_FILE").empty() ? OfWebIdentity()
                         : contained                                      ? OfContainer()
                                                                          : OfInstance();
    if (fresh.id.empty()) Fail(Errc::kIo, "the reply with the role's S3 credentials is malformed");
    keys_ = fresh;
    failure_.reset();
    renewal_ = now + kLifetime;
    attempts_ = settings_.max_attempts;
  } catch (const Error& error) {
    if (error.code() == Errc::kCancelled) throw;
    failed_at_ = std::chrono::system_clock::now();
    if (keys_.id.empty()) {
      failure_ = error;
      throw;
    }
    renewal_ = failed_at_ + kRetryPause;  // The old keys may stay valid for a while.
    attempts_ = 1;
  }
  return keys_;
}

}  // namespace lakevec
