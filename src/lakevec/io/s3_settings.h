// How to reach S3. Each setting comes from the storage options, or else from where AWS's own tools
// look: the environment, and then the profile in AWS's configuration files.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "lakevec/base/option_info.h"
#include "lakevec/io/file_system.h"

namespace lakevec {

// The storage options, with their other spellings and their defaults.
std::span<const OptionInfo> StorageOptionTable();
// lakevec's own name for a storage option, or nothing if it has no such option.
std::optional<std::string> OwnStorageKey(std::string_view key);

struct S3Keys {
  std::string id;  // Empty for anonymous access.
  std::string secret;
  std::string token;
};

// The URL of an AWS service, such as "s3" or "sts", in the partition that has `region`. Throws
// kInvalidArgument if the region cannot be part of a host's name.
std::string AwsEndpoint(std::string_view service, const std::string& region);

// Whether `text` can stand between two dots of a host's name.
bool FitsHostName(std::string_view text);

// How the store is to encrypt new files. If all is empty, the bucket's default applies.
struct S3Encryption {
  std::string algorithm;         // As the header spells it. Empty under SSE-C.
  std::string kms_key_id;        // Empty for the account's default key.
  std::string customer_key;      // The secret of SSE-C, in Base64. Reads need it too.
  std::string customer_key_md5;  // In Base64.
};

struct S3Settings {
  // Throws kInvalidArgument for an unknown or invalid option. Messages leave out keys and
  // endpoints, which may be secret.
  explicit S3Settings(const StorageOptions& options);

  std::string endpoint;  // Empty for AWS's own.
  std::string region;
  bool path_style;  // Whether the bucket is in the path, and not in the host's name.
  bool anonymous;
  S3Keys keys;  // If the id is empty and `anonymous` is false, a role's keys are fetched.
  std::string ca_file;
  std::chrono::milliseconds timeout;
  int max_attempts;
  size_t part_bytes;  // Of each part of an upload, except the last.
  S3Encryption encryption;
  bool requester_pays;
  std::map<std::string, std::string> environment;  // The AWS_* variables at construction.
};

}  // namespace lakevec
