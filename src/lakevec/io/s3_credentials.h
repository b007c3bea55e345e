#pragma once

#include <chrono>
#include <mutex>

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
};

}  // namespace lakevec
