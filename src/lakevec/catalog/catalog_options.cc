#include "lakevec/catalog/catalog_options.h"

#include <algorithm>
#include <array>
#include <optional>

#include "lakevec/base/text.h"
#include "lakevec/io/s3_settings.h"

namespace lakevec {
namespace {

// An unknown key stays as it is, for the storage back end to refuse.
StorageOptions UnderOwnKeys(const StorageOptions& options) {
  StorageOptions renamed;
  for (const auto& [key, value] : options) {
    const std::string name = OwnStorageKey(key).value_or(key);
    Require(renamed.emplace(name, value).second, "the storage option {} is given twice", name);
  }
  return renamed;
}

}  // namespace

std::string OptionOr(const Properties& options, const std::string& key, std::string_view fallback) {
  const auto found = options.find(key);
  return std::string(found == options.end() ? fallback : Trim(found->second));
}

bool OptionIsOn(const Properties& options, const std::string& key) {
  const std::string value = Lower(OptionOr(options, key, "false"));
  Require(value == "true" || value == "false", "the catalog option {} must be true or false", key);
  return value == "true";
}

Properties OptionsUnder(const Properties& options, std::string_view prefix) {
  Properties found;
  for (const auto& [key, value] : options) {
    if (key.starts_with(prefix)) found[key.substr(prefix.size())] = value;
  }
  return found;
}

StorageOptions StorageOptionsIn(const Properties& options) {
  StorageOptions storage;
  for (const char* prefix : {"s3.", "s3a.", "fs.s3a."}) {
    for (const auto& [key, value] : OptionsUnder(options, prefix)) {
      if (const std::optional<std::string> name = OwnStorageKey(key)) storage[*name] = value;
    }
  }
  return storage;
}

StorageOptions OverlayStorageOptions(const StorageOptions& lower, const StorageOptions& upper) {
  constexpr std::array kCredentials = {"access_key_id", "secret_access_key", "session_token",
                                       "profile", "anonymous"};
  StorageOptions merged = UnderOwnKeys(upper);
  StorageOptions rest = UnderOwnKeys(lower);
  if (merged.contains("access_key_id") || merged.contains("profile")) {
    for (const char* key : kCredentials) rest.erase(key);
  }
  merged.merge(rest);
  return merged;
}

}  // namespace lakevec
