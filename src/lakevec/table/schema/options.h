// Typed access to a table's options, which Paimon stores as text. A malformed value throws
// kInvalidArgument, naming the option.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/format/properties.h"

namespace lakevec {

class Options {
 public:
  explicit Options(Properties properties) : properties_(std::move(properties)) {}

  const Properties& all() const { return properties_; }

  std::optional<std::string> Find(const std::string& key) const;
  std::string Text(const std::string& key, std::string_view fallback = "") const;
  std::vector<std::string> List(const std::string& key) const;
  bool Flag(const std::string& key, bool fallback = false) const;
  // One of `choices`, which are separated by commas. The first is the default.
  std::string OneOf(const std::string& key, std::string_view choices) const;
  int64_t Integer(const std::string& key, int64_t fallback, int64_t min,
                  int64_t max = std::numeric_limits<int32_t>::max()) const;
  std::optional<double> Real(const std::string& key, double above, double max) const;
  int64_t Bytes(const std::string& key, int64_t fallback) const;
  int64_t Millis(const std::string& key, int64_t fallback) const;

 private:
  Properties properties_;
};

}  // namespace lakevec
