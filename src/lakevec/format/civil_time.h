// Dates and times as a wall clock shows them, which is how Paimon names tags and dates partitions.
// "Wall millis" count from midnight on 1970-01-01 by that clock, so they carry no zone.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

struct CivilTime {
  int32_t year = 1970;
  int32_t month = 1;
  int32_t day = 1;
  int32_t hour = 0;
  int32_t minute = 0;
  int32_t second = 0;
  int32_t millis = 0;

  static CivilTime FromMillis(int64_t wall_millis);
  bool IsValid() const;
  int64_t ToMillis() const;
};

// The wall millis that clocks in `zone` show at the instant `epoch_millis`. The zone is spelt as in
// Java: "UTC", "+08:00", "GMT+8" or "Asia/Shanghai". The default is the machine's zone. Throws
// kInvalidArgument for an unknown zone.
int64_t WallMillis(int64_t epoch_millis, const std::optional<std::string>& zone = std::nullopt);

// The numeric patterns of Java's DateTimeFormatter, such as "yyyy-MM-dd'T'HH".
class TimePattern {
 public:
  // Throws kUnsupported for a pattern with other fields, or without a year, a month and a day.
  explicit TimePattern(std::string_view pattern);

  // In wall millis. Empty unless all of `text` has this form and is a real time.
  std::optional<int64_t> Parse(std::string_view text) const;
  std::string Format(int64_t wall_millis) const;

 private:
  // A character that stands for itself, or a run of `width` letters that stands for a field.
  struct PatternElement {
    char letter;
    size_t width = 0;  // Zero for a literal.
  };

  std::vector<PatternElement> elements_;
};

}  // namespace lakevec
