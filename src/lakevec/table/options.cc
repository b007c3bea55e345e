#include "lakevec/table/options.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

struct Unit {
  std::string_view spellings;
  double factor;
};

constexpr std::array<Unit, 5> kByteUnits = {{{",b,bytes", 1},
                                             {"k,kb,kib,kibibytes", 0x1p10},
                                             {"m,mb,mib,mebibytes", 0x1p20},
                                             {"g,gb,gib,gibibytes", 0x1p30},
                                             {"t,tb,tib,tebibytes", 0x1p40}}};
constexpr std::array<Unit, 7> kTimeUnits = {{{"ns,nano,nanos,nanosecond,nanoseconds", 1e-6},
                                             {"µs,micro,micros,microsecond,microseconds", 1e-3},
                                             {",ms,milli,millis,millisecond,milliseconds", 1},
                                             {"s,sec,secs,second,seconds", 1e3},
                                             {"m,min,minute,minutes", 60e3},
                                             {"h,hour,hours", 3600e3},
                                             {"d,day,days", 86400e3}}};

[[noreturn]] void FailValue(std::string_view subject, std::string_view text,
                            std::string_view expected) {
  Fail(Errc::kInvalidArgument, "{} is '{}', expected {}", subject, text, expected);
}

int64_t ParseQuantity(std::string_view text, std::span<const Unit> units, std::string_view subject,
                      std::string_view example) {
  const std::string_view trimmed = Trim(text);
  const std::string_view digits = trimmed.substr(0, trimmed.find_first_not_of("0123456789."));
  const std::string name = Lower(Trim(trimmed.substr(digits.size())));
  const std::optional<double> number = ParseDouble(digits);
  for (const Unit& unit : units) {
    if (number && std::ranges::count(Split(unit.spellings, ','), name) > 0) {
      return static_cast<int64_t>(std::min(*number * unit.factor, 0x1p62));
    }
  }
  FailValue(subject, text, example);
}

}  // namespace

int64_t ParseBytes(std::string_view text, std::string_view subject) {
  return ParseQuantity(text, kByteUnits, subject, "a size such as '128 mb'");
}

int64_t ParseMillis(std::string_view text, std::string_view subject) {
  return ParseQuantity(text, kTimeUnits, subject, "a duration such as '30 min'");
}

std::optional<std::string> Options::Find(const std::string& key) const {
  const auto found = properties_.find(key);
  if (found == properties_.end()) return std::nullopt;
  return found->second;
}

std::string Options::Text(const std::string& key, std::string_view fallback) const {
  return Find(key).value_or(std::string(fallback));
}

std::string Options::Choice(const std::string& key, std::string_view fallback) const {
  return Lower(Text(key, fallback));
}

std::vector<std::string> Options::List(const std::string& key) const {
  const std::string text = Text(key);
  return Trim(text).empty() ? std::vector<std::string>() : Split(text, ',');
}

bool Options::Flag(const std::string& key, bool fallback) const {
  const std::string value = Choice(key, fallback ? "true" : "false");
  if (value != "true" && value != "false") FailValue(key, Text(key), "true or false");
  return value == "true";
}

std::string Options::OneOf(const std::string& key, std::string_view choices) const {
  const std::vector<std::string> allowed = Split(choices, ',');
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
