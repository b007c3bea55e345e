#include "lakevec/io/s3_settings.h"

#include <sodium/utils.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/io/md5.h"

namespace lakevec {
namespace {

using Values = std::map<std::string, std::string>;

// The first spelling is ours. The others let options written for boto3, pyarrow, object_store,
// Hadoop or Paimon be pasted in.
constexpr auto kOptions = std::to_array<OptionInfo>({
    {"endpoint, endpoint_url, endpoint_override", "AWS_ENDPOINT_URL, or AWS's own",
     "Such as https://host:port"},
    {"region, region_name, default_region, endpoint_region", "AWS_REGION, or us-east-1",
     "The bucket's region"},
    {"access_key_id, access_key, key", "AWS_ACCESS_KEY_ID", "With the next two, the credentials"},
    {"secret_access_key, secret_key, secret", "AWS_SECRET_ACCESS_KEY", "Never shown"},
    {"session_token, token", "AWS_SESSION_TOKEN", "For temporary credentials"},
    {"profile, profile_name", "AWS_PROFILE", "A profile of AWS's configuration files"},
    {"anonymous, anon, skip_signature", "false", "Sends no credentials"},
    {"path_style, path_style_access", "true with an endpoint",
     "Puts the bucket in the path, and not in the host's name"},
    {"ca_file, ca_bundle", "AWS_CA_BUNDLE", "The certificates to trust"},
    {"timeout", "30", "Seconds that a request may stall"},
    {"max_attempts", "AWS_MAX_ATTEMPTS, or 8", "For each request"},
    {"part_size", "8", "MiB in each part of an upload, which may have 10,000"},
    {"server_side_encryption, encryption_algorithm, server_side_encryption_algorithm",
     "The bucket's own", "SSE-S3 (AES256), SSE-KMS (aws:kms), DSSE-KMS (aws:kms:dsse) or SSE-C"},
    {"sse_kms_key_id", "The account's key for S3", "Alone, it means SSE-KMS"},
    {"sse_customer_key, sse_customer_key_base64", "",
     "256 bits in Base64, never shown. Alone, it means SSE-C."},
    {"encryption_key, server_side_encryption_key", "",
     "Either of the last two, as server_side_encryption says"},
    {"requester_pays, request_payer, requester_pays_enabled", "false",
     "Accepts the charges of a requester-pays bucket"},
});

// A key in lower case, with underscores, and without another client's prefix.
std::string BareKey(std::string_view key) {
  std::string name = Lower(Trim(key));
  std::ranges::replace_if(name, [](char c) { return c == '.' || c == '-'; }, '_');
  for (const std::string_view prefix : {"aws_", "s3_", "s3a_", "fs_s3a_"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  return name;
}

Values UnderOurNames(const StorageOptions& options) {
  Values values;
  for (const auto& [key, value] : options) {
    const std::optional<std::string> name = OwnStorageKey(key);
    if (!name) {
      std::vector<std::string> ours;
      for (const OptionInfo& option : kOptions) ours.push_back(SplitText(option.key, ',')[0]);
      Fail(Errc::kInvalidArgument, "there is no storage option '{}'; {}", key,
           Suggest(BareKey(key), ours));
    }
    Require(values.emplace(*name, Trim(value)).second, "the storage option {} is given twice",
            *name);
  }
  return values;
}

Values AwsEnvironment() {
  Values values;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (!text.starts_with("AWS_") || equals == text.npos) continue;
    values.emplace(text.substr(0, equals), Trim(text.substr(equals + 1)));
  }
  for (const char* name :
       {"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"}) {
    std::string& path = values[name];
    if (!path.empty()) path = WithErrorContext(name, [&] { return ResolveLocalPath(path); });
  }
  return values;
}

// Adds the keys of one section of an INI file to `values`. Returns whether the section exists.
bool ReadSection(const std::string& path, const std::string& section, Values& values) {
  std::ifstream file(path);
  bool found = false;
  bool inside = false;
  for (std::string line; std::getline(file, line);) {
    const std::string_view text = Trim(line);
    if (text.starts_with('[')) {
      inside = Trim(text.substr(1, text.find(']') - 1)) == section;
      found |= inside;
    } else if (const size_t equals = text.find('='); inside && equals != text.npos) {
      values.emplace(Lower(Trim(text.substr(0, equals))), Trim(text.substr(equals + 1)));
    }
  }
  return found;
}

std::string FirstOf(std::initializer_list<std::string> choices) {
  const auto* found = std::ranges::find_if(choices, [](const auto& text) { return !text.empty(); });
  return found == choices.end() ? "" : *found;
}

Values ReadProfile(const std::string& asked, Values& environment) {
  const std::string folder = HomeFolder().value_or("") + "/.aws/";
  const std::string name = FirstOf({asked, environment["AWS_PROFILE"], "default"});
  Values profile;
  bool found = ReadSection(
      FirstOf({environment["AWS_SHARED_CREDENTIALS_FILE"], folder + "credentials"}), name, profile);
  const bool has_stored_keys = profile.contains("aws_access_key_id");
  found |= ReadSection(FirstOf({environment["AWS_CONFIG_FILE"], folder + "config"}),
                       name == "default" ? name : "profile " + name, profile);
  Require(found || name == "default", "there is no AWS profile '{}'", name);
  // In AWS's tools, a session of `aws login` ranks below keys in the credentials file, and below a
  // web identity unless the caller names the profile.
  if (has_stored_keys || (asked.empty() && !environment["AWS_WEB_IDENTITY_TOKEN_FILE"].empty())) {
    profile.erase("login_session");
  }
  return profile;
}

bool Flag(Values& given, const std::string& name, bool fallback) {
  const std::string text = Lower(given[name]);
  Require(text.empty() || text == "true" || text == "false",
          "the storage option {} must be true or false", name);
  return text.empty() ? fallback : text == "true";
}

double Number(const std::string& text, const char* name, double fallback, double least,
              double most) {
  const double value = text.empty() ? fallback : ParseDouble(text).value_or(0);
  Require(value >= least && value <= most, "the storage option {} must be from {} to {}", name,
          least, most);
  return value;
}

S3Encryption CustomerEncryption(const std::string& key) {
  std::array<unsigned char, 32> bytes{};
  size_t size = 0;
  const int result = sodium_base642bin(bytes.data(), bytes.size(), key.data(), key.size(), nullptr,
                                       &size, nullptr, sodium_base64_VARIANT_ORIGINAL);
  Require(result == 0 && size == bytes.size(), "SSE-C needs a key of 256 bits, in Base64");
  return {.customer_key = key, .customer_key_md5 = Md5InBase64(AsBytes<unsigned char>(bytes))};
}

// No message repeats a value, since a key may have been given in the wrong option.
S3Encryption ReadEncryption(Values& given) {
  const std::string& kms_key = given["sse_kms_key_id"];
  const std::string& customer_key = given["sse_customer_key"];
  const std::string& either_key = given["encryption_key"];
  const std::string key = FirstOf({kms_key, customer_key, either_key});
  Require(
      key.size() == kms_key.size() + customer_key.size() + either_key.size(),
      "give only one of the storage options sse_kms_key_id, sse_customer_key and encryption_key");
  const std::string method =
      FirstOf({Lower(given["server_side_encryption"]), kms_key.empty() ? "" : "sse-kms",
               customer_key.empty() ? "" : "sse-c"});
  if (method.empty() || method == "sse-s3" || method == "aes256") {
    Require(key.empty(),
            "an encryption key needs the storage option server_side_encryption to be SSE-KMS, "
            "DSSE-KMS or SSE-C");
    return {.algorithm = method.empty() ? "" : "AES256"};
  }
  if (method == "sse-c") {
    Require(kms_key.empty(), "SSE-C takes sse_customer_key, not sse_kms_key_id");
    return CustomerEncryption(key);
  }
  if (method.starts_with("cse-")) {
    Fail(Errc::kUnsupported, "lakevec lacks client-side encryption (CSE-KMS, CSE-CUSTOM)");
  }
  const bool has_two_layers = method == "dsse-kms" || method == "aws:kms:dsse";
  Require(has_two_layers || method == "sse-kms" || method == "aws:kms",
          "the storage option server_side_encryption must be SSE-S3, SSE-KMS, DSSE-KMS or SSE-C");
  Require(customer_key.empty(), "SSE-KMS takes sse_kms_key_id, not sse_customer_key");
  Require(Printable(key) == key, "the KMS key's id holds a control character");
  return {.algorithm = has_two_layers ? "aws:kms:dsse" : "aws:kms", .kms_key_id = key};
}

// Whether requests would cross a network without TLS.
bool IsInTheClear(std::string_view endpoint) {
  constexpr std::string_view kScheme = "http://";
  if (!endpoint.starts_with(kScheme)) return false;
  endpoint.remove_prefix(kScheme.size());
  const std::string_view host =
      endpoint.substr(0, endpoint.find_first_of(":/", endpoint.starts_with("[::1]") ? 5 : 0));
  return host != "127.0.0.1" && host != "localhost" && host != "[::1]";
}

}  // namespace

bool FitsHostName(std::string_view text) {
  return !text.empty() &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == text.npos;
}

std::string AwsEndpoint(std::string_view service, const std::string& region) {
  // How a partition's regions start, and its domain. GovCloud has the usual domain.
  constexpr auto kPartitions = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"cn-", "amazonaws.com.cn"},
      {"eusc-", "amazonaws.eu"},
      {"us-iso-", "c2s.ic.gov"},
      {"us-isob-", "sc2s.sgov.gov"},
      {"us-isof-", "csp.hci.ic.gov"},
      {"eu-isoe-", "cloud.adc-e.uk"},
  });
  Require(FitsHostName(region), "the S3 region is not a name such as eu-west-1");
  std::string_view domain = "amazonaws.com";
  for (const auto& [start, its_domain] : kPartitions) {
    if (region.starts_with(start)) domain = its_domain;
  }
  return fmt::format("https://{}.{}.{}", service, region, domain);
}

std::span<const OptionInfo> StorageOptionTable() { return kOptions; }

std::optional<std::string> OwnStorageKey(std::string_view key) {
  const std::string name = BareKey(key);
  for (const OptionInfo& option : kOptions) {
    const std::vector<std::string> spellings = SplitText(option.key, ',');
    if (std::ranges::count(spellings, name) > 0) return spellings[0];
  }
  return std::nullopt;
}

S3Settings::S3Settings(const StorageOptions& options) : environment(AwsEnvironment()) {
  Values given = UnderOurNames(options);
  Values profile = ReadProfile(given["profile"], environment);

  endpoint = FirstOf({given["endpoint"], environment["AWS_ENDPOINT_URL_S3"],
                      environment["AWS_ENDPOINT_URL"], environment["AWS_ENDPOINT"],
                      profile["endpoint_url"]});
  if (!endpoint.empty() && endpoint.find("://") == endpoint.npos) endpoint.insert(0, "https://");
  if (const size_t end = endpoint.find("://"); end != endpoint.npos) {
    endpoint.replace(0, end, Lower(endpoint.substr(0, end)));
  }
  while (endpoint.ends_with('/')) endpoint.pop_back();
  Require(
      endpoint.empty() || ((endpoint.starts_with("http://") || endpoint.starts_with("https://")) &&
                           endpoint.find_first_of("@?# ") == endpoint.npos),
      "the S3 endpoint must be like https://host:port, without a user or a query");
  region = FirstOf({given["region"], environment["AWS_REGION"], environment["AWS_DEFAULT_REGION"],
                    profile["region"], "us-east-1"});
  path_style = Flag(given, "path_style", !endpoint.empty());
  anonymous = Flag(given, "anonymous", false);
  ca_file = FirstOf({given["ca_file"], environment["AWS_CA_BUNDLE"], profile["ca_bundle"]});
  if (!ca_file.empty())
    ca_file = WithErrorContext("ca_file", [&] { return ResolveLocalPath(ca_file); });
  timeout = std::chrono::milliseconds(
      static_cast<int64_t>(1000 * Number(given["timeout"], "timeout", 30, 1, 3600)));
  max_attempts =
      static_cast<int>(Number(FirstOf({given["max_attempts"], environment["AWS_MAX_ATTEMPTS"]}),
                              "max_attempts", 8, 1, 100));
  // S3 takes no smaller part. An upload holds a few parts in memory, which sets the upper limit.
  part_bytes = static_cast<size_t>(Number(given["part_size"], "part_size", 8, 5, 512)) << 20;
  encryption = ReadEncryption(given);
  Require(encryption.customer_key.empty() || !IsInTheClear(endpoint),
          "SSE-C sends its key with each request, so it needs an https endpoint");
  requester_pays =
      Lower(given["requester_pays"]) == "requester" || Flag(given, "requester_pays", false);
  if (anonymous) return;

  // The key id, the secret and the token must come from one source. A profile named in the options
  // outranks the environment.
  keys = {given["access_key_id"], given["secret_access_key"], given["session_token"]};
  if (keys.id.empty() && keys.secret.empty() && given["profile"].empty()) {
    keys = {environment["AWS_ACCESS_KEY_ID"], environment["AWS_SECRET_ACCESS_KEY"],
            environment["AWS_SESSION_TOKEN"]};
  }
  if (keys.id.empty() && keys.secret.empty()) {
    keys = {profile["aws_access_key_id"], profile["aws_secret_access_key"],
            profile["aws_session_token"]};
    for (const char* way :
         {"role_arn", "sso_session", "sso_start_url", "credential_process", "login_session"}) {
      if (!profile.contains(way)) continue;
      Fail(Errc::kUnsupported,
           "the AWS profile uses {}, which lakevec lacks; set the variables that `aws configure "
           "export-credentials --format env` prints",
           way);
    }
  }
  Require(keys.id.empty() == keys.secret.empty(),
          "S3 needs both an access key id and a secret access key, but only one is set");
}

}  // namespace lakevec
