// The keys that sign S3 requests. Unless the settings give fixed keys, they are a role's temporary
// keys, fetched from STS with a web identity, from the container, or from the EC2 instance, and
// renewed every few minutes. Thread-safe.
#pragma once

#include <chrono>
#include <mutex>
#include <optional>

#include "lakevec/base/error.h"
#include "lakevec/io/s3_settings.h"

namespace lakevec {

class S3Credentials {
 public:
  // `settings` must outlive this object.
  explicit S3Credentials(const S3Settings& settings) : settings_(settings) {}

  S3Keys Get();

 private:
  std::string Variable(const std::string& name) const;
  S3Keys OfWebIdentity() const;
  S3Keys OfContainer() const;
  S3Keys OfInstance() const;

  const S3Settings& settings_;
  std::mutex mutex_;  // Guards all below.
  S3Keys keys_;
  std::chrono::system_clock::time_point renewal_;  // When `keys_` must be fetched again.
  std::chrono::system_clock::time_point failed_at_;
  std::optional<Error> failure_;  // The last fetch's error, kept only while there are no keys.
  // Attempts for each request of a fetch. After a failed renewal it is one, so that callers soon go
  // on with the old keys.
  int attempts_ = settings_.max_attempts;
};

}  // namespace lakevec
