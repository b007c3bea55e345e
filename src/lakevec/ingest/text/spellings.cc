#include "lakevec/ingest/text/spellings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstring>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/bad_row.h"

namespace lakevec {
namespace {

constexpr size_t kMaxNumeralLength = 400;
constexpr size_t kMaxAmountLength = 40;

bool IsLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool IsSpace(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

class SpellingReader {
 public:
  explicit SpellingReader(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }
  bool done() const { return rest_.empty(); }
  char Peek() const { return done() ? '\0' : rest_.front(); }

  bool Take(std::string_view word) {
    const bool there = rest_.starts_with(word);
    rest_.remove_prefix(there ? word.size() : 0);
    return there;
  }
  bool Take(char c) { return Take({&c, 1}); }
  template <typename Belongs>
  std::string_view TakeWhile(Belongs belongs) {
    const auto taken = rest_.substr(0, std::ranges::find_if_not(rest_, belongs) - rest_.begin());
    rest_.remove_prefix(taken.size());
    return taken;
  }
  // Consumes a run of digits. Returns its value, or -1 unless it has `fewest` to `most` digits.
  int64_t TakeNumber(size_t fewest, size_t most) {
    const std::string_view digits = TakeWhile(IsDigit);
    return digits.size() >= fewest && digits.size() <= most ? ParseInt(digits).value_or(-1) : -1;
  }

 private:
  std::string_view rest_;
};

// The month, from 1 to 12, whose English name starts with `word`. Zero if there is none.
int MonthNamed(std::string_view word) {
  constexpr std::array<std::string_view, 12> kMonths = {
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  const std::string name = Lower(word);
  const auto* found = std::ranges::find_if(
      kMonths, [&](std::string_view month) { return name.size() >= 3 && month.starts_with(name); });
  return found == kMonths.end() ? 0 : static_cast<int>(found - kMonths.begin()) + 1;
}

std::optional<int64_t> TakeTimeOfDay(SpellingReader& in) {
  int64_t hour = in.TakeNumber(1, 2);
  const int64_t minute = in.Take(':') ? in.TakeNumber(2, 2) : -1;
  const int64_t second = in.Take(':') ? in.TakeNumber(2, 2) : 0;
  int64_t fraction = 0;
  if (in.Take('.') || in.Take(',')) {
    const size_t before = in.rest().size();
    fraction = in.TakeNumber(1, 9);
    if (fraction < 0) return std::nullopt;
    fraction *= static_cast<int64_t>(PowerOfTen(9 - static_cast<int>(before - in.rest().size())));
  }
  SpellingReader after = in;
  after.Take(' ') || after.Take("\u202F");
  if (const std::string half = Lower(after.TakeWhile(IsLetter)); half == "am" || half == "pm") {
    if (hour < 1 || hour > 12) return std::nullopt;
    hour = hour % 12 + (half == "pm" ? 12 : 0);
    in = after;
  }
  if (std::min({hour, minute, second}) < 0 || hour > 23 || minute > 59 || second > 59) {
    return std::nullopt;
  }
  return ((hour * 60 + minute) * 60 + second) * kNanosPerSecond + fraction;
}

// The zone's offset in minutes east of UTC.
std::optional<int64_t> TakeZone(SpellingReader& in) {
  const bool named = in.Take('Z') || in.Take("UTC") || in.Take("GMT");
  const int sign = in.Take('+') ? 1 : in.Take('-') ? -1 : 0;
  if (sign == 0) return named ? std::optional(0) : std::nullopt;
  const std::string_view digits = in.TakeWhile(IsDigit);
  if (digits.size() != 2 && digits.size() != 4) return std::nullopt;
  const int64_t minutes =
      in.Take(':') ? in.TakeNumber(2, 2) : ParseInt(digits.substr(2)).value_or(0);
  if (minutes < 0) return std::nullopt;
  return sign * (ParseInt(digits.substr(0, 2)).value_or(0) * 60 + minutes);
}

// Strips the brackets from a vector, and any array(...) or tensor(...) around them.
std::string_view StripVectorBrackets(std::string_view text) {
  const size_t call = IsLetter(text.front()) ? text.find("([") : text.npos;
  if (call != text.npos && text.ends_with(')') && text.rfind(']') != text.npos &&
      text.rfind(']') > call) {
    text = text.substr(call + 1, text.rfind(']') - call);
  }
  // Two levels admit a matrix of one row.
  for (int depth = 0; depth < 2 && !text.empty(); ++depth) {
    const size_t kind = std::string_view("[{(").find(text.front());
    if (kind == text.npos) break;
    if (text.size() < 2 || text.back() != "]})"[kind]) {
      FailValue("the vector does not end with '{}'; it may be cut off", "]})"[kind]);
    }
    text = Trim(text.substr(1, text.size() - 2));
  }
  return text;
}

// Returns the end of the number, or null.
const char* ParseElement(const char* begin, const char* end, float& value) {
  char closer = 0;  // The number may be wrapped, as in np.float32(0.5) or "0.5".
  if (std::string_view(begin, end).starts_with("np.")) {
    closer = ')';
    begin = std::min(std::find(begin, end, '('), end - 1) + 1;
  } else if (*begin == '"' || *begin == '\'') {
    closer = *begin++;
  }
  if (begin != end && *begin == '+') ++begin;
  auto [next, error] = std::from_chars(begin, end, value);
  if (error == std::errc::result_out_of_range) {
    const std::string_view text(begin, next);
    const bool tiny =
        std::abs(ParseDouble(text).value_or(text.find('-', 1) != text.npos ? 0 : 9)) < 1;
    value = tiny ? 0 : std::numeric_limits<float>::infinity();
  } else if (error != std::errc()) {
    return nullptr;
  }
  if (closer == 0) return next;
  return next != end && *next == closer ? next + 1 : nullptr;
}

void ParseElements(std::string_view text, std::vector<float>& out) {
  const size_t first = out.size();
  const size_t marked = text.find_first_of(",;");
  const char separator = marked == text.npos ? ' ' : text[marked];
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); at != end;) {
    const char* next = ParseElement(at, end, out.emplace_back());
    const char* after = next != nullptr ? std::find_if_not(next, end, IsSpace) : nullptr;
    if (next == nullptr ||
        (after != end && (separator == ' ' ? after == next : *after != separator))) {
      const std::string_view rest(at, end);
      if (text.find("...") != text.npos || text.find("…") != text.npos) {
        FailValue(
            "the vector was printed shortened with '...', so its middle is lost; save it with "
            "tolist(), or as Parquet or .npy");
      }
      FailValue("element {} is '{}', expected a number", out.size() - first - 1,
                Excerpt(rest.substr(0, rest.find(separator))));
    }
    at = separator == ' ' || after == end ? after : std::find_if_not(after + 1, end, IsSpace);
  }
}

}  // namespace

std::optional<Numeral> Numeral::Parse(std::string_view text, char mark) {
  if (text.size() > kMaxNumeralLength) return std::nullopt;
  SpellingReader in(text);
  Numeral numeral;
  numeral.negative = in.Take('-') || in.Take("−");
  numeral.padded = !numeral.negative && in.Take('+');
  std::string& digits = numeral.digits = in.TakeWhile(IsDigit);
  numeral.padded |= digits.size() > 1 && digits[0] == '0';
  for (const std::string_view gap : {mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F"}) {
    if (digits.empty() || digits.size() > 3 || digits[0] == '0') break;
    while (in.Take(gap)) {
      const std::string_view group = in.TakeWhile(IsDigit);
      if (group.size() != 3) return std::nullopt;
      digits += group;
      numeral.grouped = true;
    }
  }
  if (in.Take(mark)) {
    const std::string_view decimals = in.TakeWhile(IsDigit);
    numeral.fraction = true;
    numeral.exponent = -std::ssize(decimals);
    digits += decimals;
  }
  if (in.Take('e') || in.Take('E')) {
    const bool down = !in.Take('+') && in.Take('-');
    const int64_t power = in.TakeNumber(1, 4);
    if (power < 0) return std::nullopt;
    numeral.scientific = true;
    numeral.exponent += down ? -power : power;
  }
  if (digits.empty() || !in.done()) return std::nullopt;
  for (; digits.ends_with('0'); digits.pop_back()) ++numeral.exponent;
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) numeral.exponent = 0;
  return numeral;
}

std::optional<Int128> Numeral::Scaled(int scale) const {
  if (digits.empty()) return 0;
  const int64_t zeros = exponent + scale;
  if (zeros < 0 || zeros + std::ssize(digits) > 38) return std::nullopt;
  Int128 value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return (negative ? -value : value) * PowerOfTen(static_cast<int>(zeros));
}

std::optional<double> Numeral::Real(bool single) const {
  const std::string text = fmt::format("{}0{}e{}", negative ? "-" : "", digits, exponent);
  float narrow = 0;
  double value = 0;
  const char* end = text.data() + text.size();
  if ((single ? std::from_chars(text.data(), end, narrow)
              : std::from_chars(text.data(), end, value))
          .ec != std::errc()) {
    return std::nullopt;
  }
  if (single) value = narrow;
  if (digits.size() <= (single ? 6U : 15U)) return value;
  const auto is = [&](const std::string& printed) {
    return Equals(Parse(printed, '.').value_or(Numeral()));
  };
  const bool same = is(fmt::format("{}", value)) || (single && is(fmt::format("{}", narrow))) ||
                    is(fmt::format("{:.{}e}", value, digits.size() - 1));
  return same ? std::optional(value) : std::nullopt;
}

std::optional<std::string> WithoutFullWidth(std::string_view text) {
  // In UTF-8, the forms U+FF01 to U+FF5E are EF BC 81 to EF BD 9E.
  if (text.find('\xEF') == text.npos) return std::nullopt;
  std::string narrow;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto low_bits = [&](size_t at) { return static_cast<uint8_t>(text[at]) & 0x3F; };
    const int code = text[i] == '\xEF' && i + 2 < text.size()
                         ? 0xF000 | (low_bits(i + 1) << 6) | low_bits(i + 2)
                         : 0;
    const bool wide = code >= 0xFF01 && code <= 0xFF5E;
    narrow += wide ? static_cast<char>(code - 0xFF01 + '!') : text[i];
    if (wide) i += 2;
  }
  return narrow;
}

std::optional<Amount> Amount::Split(std::string_view text) {
  if (text.empty() || text.size() > kMaxAmountLength) return std::nullopt;
  const std::string minus = text.starts_with('-') ? "-" : "";
  text.remove_prefix(minus.size());
  if (text.empty() || (IsDigit(text.front()) && IsDigit(text.back()))) return std::nullopt;
  for (const std::string_view sign : {"$", "€", "£", "¥", "￥", "₹", "₩"}) {
    if (!text.starts_with(sign) && !text.ends_with(sign)) continue;
    text = text.substr(text.starts_with(sign) ? sign.size() : 0, text.size() - sign.size());
    if (text.ends_with("\u00A0")) text.remove_suffix(2);
    return Amount{sign, minus + std::string(Trim(text))};
  }
  return std::nullopt;
}

bool ResemblesNumber(std::string_view text) {
  constexpr size_t kMaxUnitLength = 3;
  if (text.size() > kMaxAmountLength) return false;
  if (const size_t space = text.rfind(' ');
      space != text.npos && text.size() - space <= kMaxUnitLength + 1 && IsLetter(text.back())) {
    text = text.substr(0, space);
  }
  text.remove_prefix(text.starts_with('(') ? 1 : 0);
  text = text.substr(0, text.find_last_not_of(")%- ") + 1);
  const std::optional<Amount> amount = Amount::Split(text);
  if (amount) text = amount->number;
  return Numeral::Parse(text, '.') || Numeral::Parse(text, ',');
}

std::optional<double> ParseNonFinite(std::string_view text) {
  const std::optional<double> value = text.size() <= 9 ? ParseDouble(text) : std::nullopt;
  return value && !std::isfinite(*value) ? value : std::nullopt;
}

bool IsNullWord(std::string_view text) {
  constexpr std::array<std::string_view, 10> kWords = {"",    "na",  "n/a",  "#n/a", "<na>",
                                                       "nan", "nat", "none", "null", "\\n"};
  return text.size() <= 4 && std::ranges::count(kWords, Lower(text)) > 0;
}

bool IsTotalWord(std::string_view text) {
  constexpr std::array<std::string_view, 5> kWords = {"total", "total:", "totals", "grand total",
                                                      "sum"};
  return text.size() <= 11 && std::ranges::count(kWords, Lower(text)) > 0;
}

std::optional<DateTime> DateTime::Parse(std::string_view text, DateOrder order, bool order_given) {
  SpellingReader in(text);
  std::array<std::string_view, 3> parts;
  std::array<std::string_view, 2> gaps;
  for (size_t i = 0; i < parts.size(); ++i) {
    parts.at(i) = in.TakeWhile(IsLetter(in.Peek()) ? IsLetter : IsDigit);
    if (parts.at(i).empty()) return std::nullopt;
    if (i == gaps.size()) break;
    gaps.at(i) = in.TakeWhile([](char c) { return c != 0 && std::strchr("-/., ", c) != nullptr; });
    if (gaps.at(i).empty() || gaps.at(i).size() > 2) return std::nullopt;
  }

  DateTime date_time{.year_first = parts[0].size() == 4 && IsDigit(parts[0][0])};
  const bool named = IsLetter(parts[0][0]) || IsLetter(parts[1][0]);
  if (!named && (gaps[0] != gaps[1] || gaps[0][0] == ',' || gaps[0][0] == ' ')) return std::nullopt;
  const bool month_first =
      named ? IsLetter(parts[0][0])
            : order == DateOrder::kMonthFirst && (order_given || gaps[0][0] != '.');
  if (!date_time.year_first) {
    std::swap(parts[0], parts[2]);
    if (month_first) std::swap(parts[1], parts[2]);
  }
  int64_t year =
      parts[0].size() == 2 || parts[0].size() == 4 ? ParseInt(parts[0]).value_or(-1) : -1;
  const int64_t month = SpellingReader(parts[1]).TakeNumber(1, 2);
  const int64_t day = SpellingReader(parts[2]).TakeNumber(1, 2);
  if (year < 0 || day < 0) return std::nullopt;
  if (parts[0].size() == 2) {
    year += year < 69 ? 2000 : 1900;  // The pivot of POSIX strptime.
    date_time.short_year = named ? '\0' : gaps[0][0];
  }
  const std::chrono::year_month_day date(
      std::chrono::year(static_cast<int>(year)),
      std::chrono::month(month < 0 ? MonthNamed(parts[1]) : month), std::chrono::day(day));
  if (!date.ok()) return std::nullopt;
  date_time.nanos = Int128{std::chrono::sys_days(date).time_since_epoch().count()} * kNanosPerDay;
  if (in.done()) return date_time;

  const std::optional<int64_t> time =
      in.Take('T') || in.Take(' ') || in.Take(", ") ? TakeTimeOfDay(in) : std::nullopt;
  in.Take(' ');
  date_time.has_time = true;
  date_time.has_zone = !in.done();
  const std::optional<int64_t> zone = date_time.has_zone ? TakeZone(in) : 0;
  if (!time || !zone || !in.done()) return std::nullopt;
  date_time.nanos += *time - *zone * 60 * kNanosPerSecond;
  return date_time;
}

std::optional<int64_t> ParseTimeOfDay(std::string_view text) {
  SpellingReader in(text);
  const std::optional<int64_t> time = TakeTimeOfDay(in);
  return in.done() ? time : std::nullopt;
}

void ParseVector(std::string_view text, char mark, std::vector<float>& out) {
  text = Trim(text);
  if (text.empty()) return;
  text = StripVectorBrackets(text);
  if (text.find('.') != text.npos || text.find(',') == text.npos) return ParseElements(text, out);

  // The text has commas but no points. The commas either separate integers, as in [1,2], or are
  // decimal marks, as in [0,5 1,5].
  std::string points(text);
  bool may_be_marks = mark != '.' && text.find_first_of("; \t") != text.npos;
  size_t marks = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != ',') continue;
    const char next = i + 1 < text.size() ? text[i + 1] : '\0';
    if (i > 0 && IsDigit(text[i - 1]) && IsDigit(next)) {
      points[i] = '.';
      ++marks;
    } else {
      may_be_marks &= next == ' ';
    }
  }
  if (marks == 0 || !may_be_marks) return ParseElements(text, out);
  if (mark != ',' && points.find(", ") != points.npos) {
    throw BadRow(0,
                 fmt::format("in '{}', a comma may or may not be a decimal mark; give {}",
                             Excerpt(text), OptionHint("decimal", "comma or point")),
                 /*skippable=*/false);
  }
  ParseElements(points, out);
}

std::vector<float> NumbersIn(std::string_view text, char mark) try {
  std::vector<float> numbers;
  ParseVector(text, mark, numbers);
  return numbers;
} catch (const BadRow&) {
  return {};
}

}  // namespace lakevec
