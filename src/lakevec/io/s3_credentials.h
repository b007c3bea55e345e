#pragma once

#include <chrono>
#include <mutex>
#include <optional>

#include "lakevec/base/error.h"
#include "lakevec/io/s3_settings.h"

namespace lakevec {

// The keys to sign with. Without fixed ones, they are those of a role: from a web identity, from
// the container, or from the EC2 instance. Thread-safe.
class S3Credentials {
 public:
  // `settings` must outlive it.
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
  std::chrono::system_clock::time_point renewal_;
  std::chrono::system_clock::time_point failed_at_;
  std::optional<Error> failure_;  // Of the last fetch, while there are no keys.
  // For each request. It is one while a source is down, so that the old keys serve without delay.
  int attempts_ = settings_.max_attempts;
};

}  // namespace lakevec
