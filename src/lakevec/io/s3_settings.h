// How to reach S3. Each setting comes from the storage options, or else from where AWS's own tools
// look: the environment, and then the profile in AWS's configuration files.
#pragma once

#include <chrono>
#include <map>
#include <span>
#include <string>

#include "lakevec/base/option_info.h"
#include "lakevec/io/file_system.h"

namespace lakevec {

// The storage options, with their other spellings and their defaults.
std::span<const OptionInfo> StorageOptionTable();

struct S3Keys {
  std::string id;  // Empty for anonymous access.
  std::string secret;
  std::string token;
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
  std::map<std::string, std::string> environment;  // The AWS_* variables at construction.
};

}  // namespace lakevec
