#include "lakevec/io/s3_credentials.h"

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

std::string ReadToken(const std::string& path) {
  return std::string(Trim(LocalFileSystem()->Open(path)->ReadAll().bytes));
}

std::string BodyOf(const HttpRequest& request, const char* source) {
  HttpResponse response = Send(request);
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
  if (endpoint.empty()) endpoint = fmt::format("https://sts.{}.amazonaws.com", settings_.region);
  const std::string session = Variable("AWS_ROLE_SESSION_NAME");
  const std::string form = fmt::format(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}&"
      "WebIdentityToken={}",
      EncodeUrl(Variable("AWS_ROLE_ARN")), EncodeUrl(session.empty() ? "lakevec" : session),
      EncodeUrl(ReadToken(Variable("AWS_WEB_IDENTITY_TOKEN_FILE"))));
  const std::string xml = BodyOf({.method = "POST",
                                  .url = endpoint,
                                  .body = form,
                                  .is_form = true,
                                  .ca_file = settings_.ca_file},
                                 "STS");
  return {XmlText(xml, "AccessKeyId"), XmlText(xml, "SecretAccessKey"),
          XmlText(xml, "SessionToken")};
}

S3Keys S3Credentials::OfContainer() const {
  const std::string relative = Variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  HttpRequest request{.url = relative.empty() ? Variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                                              : "http://169.254.170.2" + relative,
                      .direct = true};
  const std::string file = Variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  const std::string token =
      file.empty() ? Variable("AWS_CONTAINER_AUTHORIZATION_TOKEN") : ReadToken(file);
  if (!token.empty()) request.headers.push_back("Authorization: " + token);
  return KeysInJson(BodyOf(request, "the container"));
}

S3Keys S3Credentials::OfInstance() const {
  constexpr const char* kAdvice =
      "there are no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, give storage "
      "options, or for a public bucket set the option anonymous";
  Require(Lower(Variable("AWS_EC2_METADATA_DISABLED")) != "true", "{}", kAdvice);
  std::string service = Variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
  if (service.empty()) service = "http://169.254.169.254";
  if (service.ends_with('/')) service.pop_back();
  const HttpResponse session = Send({.method = "PUT",
                                     .url = service + "/latest/api/token",
                                     .headers = {"X-aws-ec2-metadata-token-ttl-seconds: 60"},
                                     .patience = kLocalPatience,
                                     .direct = true});
  Require(session.ok(), "{}", kAdvice);
  HttpRequest request{.url = service + "/latest/meta-data/iam/security-credentials/",
                      .headers = {fmt::format("X-aws-ec2-metadata-token: {}", Trim(session.body))},
                      .patience = kLocalPatience,
                      .direct = true};
  request.url += Split(BodyOf(request, "the instance"), '\n').front();
  return KeysInJson(BodyOf(request, "the instance"));
}

S3Keys S3Credentials::Get() {
  if (settings_.anonymous || !settings_.keys.id.empty()) return settings_.keys;
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::system_clock::now();
  if (now < renewal_) return keys_;
  try {
    const bool contained = !Variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").empty() ||
                           !Variable("AWS_CONTAINER_CREDENTIALS_FULL_URI").empty();
    const S3Keys fresh = !Variable("AWS_WEB_IDENTITY_TOKEN_FILE").empty() ? OfWebIdentity()
                         : contained                                      ? OfContainer()
                                                                          : OfInstance();
    if (fresh.id.empty()) Fail(Errc::kIo, "the reply with the role's S3 credentials is malformed");
    keys_ = fresh;
    renewal_ = now + kLifetime;
  } catch (const Error& error) {
    if (keys_.id.empty() || error.code() == Errc::kCancelled) throw;
    renewal_ = now + kRetryPause;  // The old keys may serve a while yet.
  }
  return keys_;
}

}  // namespace lakevec
