#include "lakevec/table/schema/options.h"

#include <algorithm>
#include <cmath>

#include "lakevec/base/text.h"
#include "lakevec/base/units.h"

namespace lakevec {
namespace {

[[noreturn]] void FailValue(std::string_view subject, std::string_view text,
                            std::string_view expected) {
  Fail(Errc::kInvalidArgument, "{} is '{}', expected {}", subject, text, expected);
}

}  // namespace

std::optional<std::string> Options::Find(const std::string& key) const {
  const auto found = properties_.find(key);
  if (found == properties_.end()) return std::nullopt;
  return found->second;
}

std::string Options::Text(const std::string& key, std::string_view fallback) const {
  return Find(key).value_or(std::string(fallback));
}

std::vector<std::string> Options::List(const std::string& key) const {
  const std::string text = Text(key);
  return Trim(text).empty() ? std::vector<std::string>() : SplitText(text, ',');
}

bool Options::Flag(const std::string& key, bool fallback) const {
  const std::string value = Lower(Trim(Text(key, fallback ? "true" : "false")));
  if (value != "true" && value != "false") FailValue(key, Text(key), "true or false");
  return value == "true";
}

std::string Options::OneOf(const std::string& key, std::string_view choices) const {
  const std::vector<std::string> allowed = SplitText(choices, ',');
  std::string value = Lower(Trim(Text(key, allowed.front())));
  if (std::ranges::count(allowed, value) == 0) FailValue(key, Text(key), "one of " + Join(allowed));
  return value;
}

int64_t Options::Integer(const std::string& key, int64_t fallback, int64_t min, int64_t max) const {
  const std::optional<std::string> text = Find(key);
  if (!text) return fallback;
  const int64_t value = ParseInt(Trim(*text)).value_or(min - 1);
  if (value < min || value > max) {
    FailValue(key, *text, fmt::format("a whole number from {} to {}", min, max));
  }
  return value;
}

std::optional<double> Options::Real(const std::string& key, double above, double max) const {
  const std::optional<std::string> text = Find(key);
  if (!text) return std::nullopt;
  const double value = ParseDouble(Trim(*text)).value_or(above);
  if (!(value > above && value <= max)) {
    FailValue(key, *text, fmt::format("a number between {:.0f} and {}", std::abs(above), max));
  }
  return value;
}

int64_t Options::Bytes(const std::string& key, int64_t fallback) const {
  const std::optional<std::string> text = Find(key);
  return text ? ParseBytes(*text, key) : fallback;
}

int64_t Options::Millis(const std::string& key, int64_t fallback) const {
  const std::optional<std::string> text = Find(key);
  return text ? ParseMillis(*text, key) : fallback;
}

}  // namespace lakevec
