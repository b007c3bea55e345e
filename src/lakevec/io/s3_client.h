// Signed requests to S3, tried again when the store is busy or the network fails.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "lakevec/io/http.h"
#include "lakevec/io/s3_credentials.h"

namespace lakevec {

// Of s3://bucket/key.
struct S3Path {
  explicit S3Path(std::string_view path);

  std::string bucket;
  std::string key;
};

struct S3Request {
  const char* action;  // For messages: "cannot <action> <path>".
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  std::vector<std::string> headers;
  std::string_view body;
  std::vector<int> outcomes;  // The statuses that are answers, beside success.
  bool to_bucket = false;     // The key of `path` then serves only for messages.
};

// Thread-safe.
class S3Client {
 public:
  explicit S3Client(const StorageOptions& options) : settings_(options) {}

  const std::string& endpoint() const { return settings_.endpoint; }

  // Throws kNotFound or kIo, unless it succeeds or has one of its `outcomes`.
  HttpResponse Call(const S3Request& request);

 private:
  std::string UrlOf(const S3Request& request, const std::string& region) const;
  std::string RegionOf(const std::string& bucket);
  bool LearnRegion(const std::string& bucket, const std::string& tried, const HttpResponse& reply);

  const S3Settings settings_;
  S3Credentials credentials_{settings_};
  std::mutex mutex_;                            // Guards `regions_`.
  std::map<std::string, std::string> regions_;  // Of the buckets that are elsewhere.
};

}  // namespace lakevec
