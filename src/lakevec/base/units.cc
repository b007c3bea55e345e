#include "lakevec/base/units.h"

#include <algorithm>
#include <array>

#include "lakevec/base/error.h"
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

int64_t ParseQuantity(std::string_view text, std::span<const Unit> units, std::string_view subject,
                      std::string_view example) {
  const std::string_view trimmed = Trim(text);
  const std::string_view digits = trimmed.substr(0, trimmed.find_first_not_of("0123456789."));
  const std::string name = Lower(Trim(trimmed.substr(digits.size())));
  const std::optional<double> number = ParseDouble(digits);
  for (const Unit& unit : units) {
    if (number && std::ranges::count(SplitText(unit.spellings, ','), name) > 0) {
      return static_cast<int64_t>(std::min(*number * unit.factor, 0x1p62));
    }
  }
  Fail(Errc::kInvalidArgument, "{} is '{}', expected {}", subject, text, example);
}

}  // namespace

int64_t ParseBytes(std::string_view text, std::string_view subject) {
  return ParseQuantity(text, kByteUnits, subject, "a size such as '128 mb'");
}

int64_t ParseMillis(std::string_view text, std::string_view subject) {
  return ParseQuantity(text, kTimeUnits, subject, "a duration such as '30 min'");
}

}  // namespace lakevec
