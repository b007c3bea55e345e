// How to reach S3: from storage options, or else from where AWS's own tools look.
#pragma once

#include <chrono>
#include <map>
#include <span>
#include <string>

#include "lakevec/base/option_info.h"
#include "lakevec/io/file_system.h"

namespace lakevec {

std::span<const OptionInfo> StorageOptionTable();

struct S3Keys {
  std::string id;  // Empty for anonymous access.
  std::string secret;
  std::string token;
};

struct S3Settings {
  // Throws kInvalidArgument for an unknown option, and never repeats a value.
  explicit S3Settings(const StorageOptions& options);

  std::string endpoint;  // Empty for AWS's own.
  std::string region;
  bool path_style;  // Whether the bucket is in the path, and not in the host's name.
  bool anonymous;
  S3Keys keys;  // Without an id, those of a role are needed.
  std::string ca_file;
  std::chrono::milliseconds timeout;
  int max_attempts;
  std::map<std::string, std::string> environment;  // AWS_*, as it was at the start.
};

}  // namespace lakevec
