#include "lakevec/format/civil_time.h"

#include <arrow/vendored/datetime.h>

#include <algorithm>
#include <chrono>
#include <ctime>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"

namespace lakevec {
namespace {

constexpr std::string_view kFieldLetters = "yuMdHmsS";

std::chrono::year_month_day DateOf(const CivilTime& time) {
  return std::chrono::year(time.year) / time.month / time.day;
}

int32_t& FieldOf(CivilTime& time, char letter) {
  const auto fields = std::to_array({&time.year, &time.year, &time.month, &time.day, &time.hour,
                                     &time.minute, &time.second, &time.millis});
  return *fields.at(kFieldLetters.find(letter));
}

// The seconds of a fixed offset, such as "+08:00", "-0330" or "GMT+8". Empty for any other zone.
std::optional<int64_t> FixedOffset(std::string_view zone) {
  if (zone.starts_with("UTC") || zone.starts_with("GMT")) zone.remove_prefix(3);
  if (zone.empty() || zone == "Z") return 0;
  if (zone.front() != '+' && zone.front() != '-') return std::nullopt;
  std::string digits(zone.substr(1));
  std::erase(digits, ':');
  if (digits.size() <= 2) digits += "00";
  const int64_t hhmm = ParseInt(digits).value_or(-1);
  if (hhmm < 0 || hhmm > 1800 || hhmm % 100 >= 60) return std::nullopt;
  return (zone.front() == '-' ? -60 : 60) * (hhmm / 100 * 60 + hhmm % 100);
}

int64_t OffsetSeconds(std::time_t instant, const std::optional<std::string>& zone) {
  if (!zone) {
    std::tm local{};
    localtime_r(&instant, &local);
    return local.tm_gmtoff;
  }
  if (const std::optional<int64_t> fixed = FixedOffset(*zone)) return *fixed;
  try {
    const std::chrono::sys_seconds time{std::chrono::seconds(instant)};
    return arrow_vendored::date::locate_zone(*zone)->get_info(time).offset.count();
  } catch (const std::runtime_error&) {
    Fail(Errc::kInvalidArgument, "the time zone '{}' is not in this machine's database", *zone);
  }
}

}  // namespace

CivilTime CivilTime::FromMillis(int64_t wall_millis) {
  const std::chrono::sys_time<std::chrono::milliseconds> time{
      std::chrono::milliseconds(wall_millis)};
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const auto millis = static_cast<int32_t>((time - midnight).count());
  return {static_cast<int>(date.year()),
          static_cast<int32_t>(static_cast<unsigned>(date.month())),
          static_cast<int32_t>(static_cast<unsigned>(date.day())),
          millis / 3'600'000,
          millis / 60'000 % 60,
          millis / 1000 % 60,
          millis % 1000};
}

bool CivilTime::IsValid() const {
  const auto within = [](int32_t value, int32_t last) { return value >= 0 && value <= last; };
  return within(year, 9999) && within(month, 12) && within(day, 31) && DateOf(*this).ok() &&
         within(hour, 23) && within(minute, 59) && within(second, 59) && within(millis, 999);
}

int64_t CivilTime::ToMillis() const {
  const int64_t days = std::chrono::sys_days(DateOf(*this)).time_since_epoch().count();
  return (((days * 24 + hour) * 60 + minute) * 60 + second) * 1000 + millis;
}

int64_t WallMillis(int64_t epoch_millis, const std::optional<std::string>& zone) {
  return epoch_millis + 1000 * OffsetSeconds(epoch_millis / 1000, zone);
}

TimePattern::TimePattern(std::string_view pattern) {
  bool quoted = false;
  std::string fields;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    const bool reserved = std::isalpha(static_cast<uint8_t>(c)) != 0 ||
                          std::string_view("[]{}#").find(c) != std::string_view::npos;
    if (pattern.substr(i).starts_with("''")) {
      elements_.push_back({pattern[++i]});
    } else if (c == '\'') {
      quoted = !quoted;
    } else if (quoted || !reserved) {
      elements_.push_back({c});
    } else {
      const size_t width = std::min(pattern.find_first_not_of(c, i), pattern.size()) - i;
      const size_t widest = c == 'S' ? 9 : c == 'y' || c == 'u' ? 4 : 2;
      if (kFieldLetters.find(c) == std::string_view::npos || width > widest) {
        Fail(Errc::kUnsupported, "lakevec does not know '{}' in the time format '{}'; it knows {}",
             pattern.substr(i, width), pattern, "y, M, d, H, m, s and S, as numbers");
      }
      elements_.push_back({c, width});
      fields += c == 'u' ? 'y' : c;
      i += width - 1;
    }
  }
  for (const char needed : {'y', 'M', 'd'}) {
    if (fields.find(needed) != std::string::npos) continue;
    Fail(Errc::kUnsupported, "the time format '{}' needs a year, a month and a day", pattern);
  }
}

std::optional<int64_t> TimePattern::Parse(std::string_view text) const {
  CivilTime time;
  for (const auto& [letter, width] : elements_) {
    if (width == 0) {
      if (!text.starts_with(letter)) return std::nullopt;
      text.remove_prefix(1);
      continue;
    }
    // A single letter takes as many digits as there are.
    const size_t available = std::ranges::find_if_not(text, IsDigit) - text.begin();
    const size_t length = width == 1 && letter != 'S' ? available : width;
    if (length == 0 || length > std::min<size_t>(available, 9)) return std::nullopt;
    std::string digits(text.substr(0, length));
    text.remove_prefix(length);
    if (letter == 'S') digits.resize(3, '0');
    if (width == 2 && (letter == 'y' || letter == 'u')) digits.insert(0, "20");
    FieldOf(time, letter) = static_cast<int32_t>(ParseInt(digits).value());
  }
  return text.empty() && time.IsValid() ? std::optional(time.ToMillis()) : std::nullopt;
}

std::string TimePattern::Format(int64_t wall_millis) const {
  CivilTime time = CivilTime::FromMillis(wall_millis);
  std::string text;
  for (const auto& [letter, width] : elements_) {
    text +=
        width == 0 ? std::string(1, letter) : fmt::format("{:0{}}", FieldOf(time, letter), width);
  }
  return text;
}

}  // namespace lakevec
