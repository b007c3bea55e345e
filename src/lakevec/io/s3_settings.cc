#include "lakevec/io/s3_settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"

namespace lakevec {
namespace {

using Values = std::map<std::string, std::string>;

// The first spelling is ours. The others let options written for boto3, pyarrow, object_store,
// Hadoop or Paimon be pasted in.
constexpr auto kOptions = std::to_array<OptionInfo>({
    {"endpoint, endpoint_url, endpoint_override", "AWS_ENDPOINT_URL, or AWS's own",
     "Such as https://host:port"},
    {"region, region_name, default_region", "AWS_REGION, or us-east-1", "The bucket's region"},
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
});

Values UnderOurNames(const StorageOptions& options) {
  Values values;
  for (const auto& [key, value] : options) {
    std::string name = Lower(Trim(key));
    std::ranges::replace_if(name, [](char c) { return c == '.' || c == '-'; }, '_');
    for (const std::string_view prefix : {"aws_", "s3_", "fs_s3a_"}) {
      if (name.starts_with(prefix)) name.erase(0, prefix.size());
    }
    std::vector<std::string> ours;
    bool known = false;
    for (const OptionInfo& option : kOptions) {
      const std::vector<std::string> names = SplitText(option.key, ',');
      ours.push_back(names[0]);
      if (std::ranges::count(names, name) == 0) continue;
      known = true;
      Require(values.emplace(names[0], Trim(value)).second, "the storage option {} is given twice",
              names[0]);
    }
    Require(known, "there is no storage option '{}'; {}", key, Suggest(name, ours));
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
  found |= ReadSection(FirstOf({environment["AWS_CONFIG_FILE"], folder + "config"}),
                       name == "default" ? name : "profile " + name, profile);
  Require(found || name == "default", "there is no AWS profile '{}'", name);
  return profile;
}

bool Flag(Values& given, const std::string& name, bool fallback) {
  const std::string text = Lower(given[name]);
  Require(text.empty() || text == "true" || text == "false",
          "the storage option {} must be true or false", name);
  return text.empty() ? fallback : text == "true";
}

double Number(const std::string& text, const char* name, double fallback, double most) {
  const double value = text.empty() ? fallback : ParseDouble(text).value_or(0);
  Require(value >= 1 && value <= most, "the storage option {} must be from 1 to {}", name, most);
  return value;
}

}  // namespace

std::span<const OptionInfo> StorageOptionTable() { return kOptions; }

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
      static_cast<int64_t>(1000 * Number(given["timeout"], "timeout", 30, 3600)));
  max_attempts = static_cast<int>(Number(
      FirstOf({given["max_attempts"], environment["AWS_MAX_ATTEMPTS"]}), "max_attempts", 8, 100));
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
    for (const char* way : {"role_arn", "sso_session", "sso_start_url", "credential_process"}) {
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
