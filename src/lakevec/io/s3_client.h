// Signed requests to S3, retried when the store is busy or the network fails. Thread-safe.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "lakevec/io/http.h"
#include "lakevec/io/s3_credentials.h"

namespace lakevec {

// The two parts of s3://bucket/key.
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
  std::vector<int> outcomes;  // Error statuses that Call returns instead of throwing.
  bool to_bucket = false;     // Addresses the bucket; the key in `path` is only for messages.
  bool is_copy = false;       // One of `headers` names a file whose contents the store copies.
};

class S3Client {
 public:
  explicit S3Client(const StorageOptions& options) : settings_(options) {}

  const std::string& endpoint() const { return settings_.endpoint; }
  size_t part_bytes() const { return settings_.part_bytes; }

  // Returns a reply that is a success or whose status is in `request.outcomes`. Otherwise throws
  // kNotFound for a 404, and kIo for the rest.
  HttpResponse Call(const S3Request& request);

 private:
  std::string UrlOf(const S3Request& request, const std::string& region) const;
  // The request's own headers, with those for its checksum, its encryption and who pays.
  std::vector<std::string> HeadersOf(const S3Request& request) const;
  std::string RegionOf(const std::string& bucket);
  // Records the bucket's region and returns true if `reply` names one other than `tried`.
  bool LearnRegion(const std::string& bucket, const std::string& tried, const HttpResponse& reply);

  const S3Settings settings_;
  S3Credentials credentials_{settings_};
  std::mutex mutex_;                            // Guards `regions_`.
  std::map<std::string, std::string> regions_;  // By bucket, as learnt from replies.
};

}  // namespace lakevec
