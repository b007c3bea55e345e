#include "lakevec/engine/secrets.h"

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"
#include "lakevec/io/s3_settings.h"

namespace lakevec::engine {
namespace {

constexpr auto kPublicStorageKeys = std::to_array<std::string_view>(
    {"region", "profile", "anonymous", "path_style", "ca_file", "timeout", "max_attempts",
     "part_size", "server_side_encryption", "sse_kms_key_id", "requester_pays"});

constexpr auto kPublicCatalogKeys = std::to_array<std::string_view>(
    {"metastore", "warehouse", "token.provider", "data-token.enabled", "rest.timeout",
     "rest.max-attempts", "rest.ca-file"});

// An endpoint may lack its scheme.
std::string PublicUrl(std::string url) {
  const size_t scheme_end = url.find("://");
  const size_t host = scheme_end == url.npos ? 0 : scheme_end + 3;
  url.erase(std::min(url.find_first_of("?#", host), url.size()));
  if (const size_t at = url.rfind('@', url.find('/', host)); at != url.npos && at >= host)
    url.erase(host, at + 1 - host);
  return url;
}

}  // namespace

std::string PublicLocation(const std::string& location) {
  const std::string lower = Lower(location);
  const bool is_url = lower.starts_with("http://") || lower.starts_with("https://");
  return is_url ? PublicUrl(location) : location;
}

StorageOptions PublicStorageOptions(const StorageOptions& options) {
  // encryption_key is the secret itself under SSE-C, but under KMS it only names a key.
  const bool uses_kms = std::ranges::any_of(options, [](const auto& option) {
    return OwnStorageKey(option.first) == "server_side_encryption" &&
           Lower(option.second).find("kms") != std::string::npos;
  });
  StorageOptions kept;
  for (const auto& [key, value] : options) {
    const std::string name = OwnStorageKey(key).value_or("");
    if (name == "endpoint") {
      kept[key] = PublicUrl(value);
    } else if (std::ranges::count(kPublicStorageKeys, name) > 0 ||
               (name == "encryption_key" && uses_kms)) {
      kept[key] = value;
    }
  }
  return kept;
}

Properties PublicCatalogOptions(const Properties& options) {
  Properties kept;
  StorageOptions storage;
  for (const auto& [key, value] : options) {
    if (key == "uri") {
      kept[key] = PublicUrl(value);
    } else if (std::ranges::count(kPublicCatalogKeys, key) > 0) {
      kept[key] = value;
    } else if (key.starts_with("s3") || key.starts_with("fs.s3a.")) {
      storage[key] = value;
    }
  }
  kept.merge(PublicStorageOptions(storage));
  return kept;
}

}  // namespace lakevec::engine
