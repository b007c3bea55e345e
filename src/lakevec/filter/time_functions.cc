// Intervals, arithmetic on dates and timestamps, and their parts. The time zone is always UTC.
#include <arrow/compute/api_scalar.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <sstream>

#include "lakevec/base/text.h"
#include "lakevec/filter/functions.h"

namespace lakevec {
namespace {

using CalendarUnit = arrow::compute::CalendarUnit;

struct TimeUnit {
  std::string_view name;
  Interval length;
  CalendarUnit truncation;
  const char* extractor;  // Arrow's function, if the unit is a part that can be extracted.
};

constexpr int64_t kNanosPerHour = 3600 * kNanosPerSecond;
constexpr auto kTimeUnits = std::to_array<TimeUnit>({
    {"year", {12, 0}, CalendarUnit::YEAR, "year"},
    {"quarter", {3, 0}, CalendarUnit::QUARTER, "quarter"},
    {"month", {1, 0}, CalendarUnit::MONTH, "month"},
    {"week", {0, Int128{7} * kNanosPerDay}, CalendarUnit::WEEK, "iso_week"},
    {"day", {0, kNanosPerDay}, CalendarUnit::DAY, "day"},
    {"hour", {0, kNanosPerHour}, CalendarUnit::HOUR, "hour"},
    {"minute", {0, kNanosPerHour / 60}, CalendarUnit::MINUTE, "minute"},
    {"second", {0, kNanosPerSecond}, CalendarUnit::SECOND, "second"},
    {"millisecond", {0, kNanosPerMilli}, CalendarUnit::MILLISECOND, nullptr},
    {"microsecond", {0, 1000}, CalendarUnit::MICROSECOND, nullptr},
});

// Intervals and the results of adding them stay within this, which std::chrono's calendar covers.
constexpr int64_t kMostYears = 15'000;
constexpr Int128 kMostNanos = Int128{kMostYears} * 365 * kNanosPerDay;

const TimeUnit& FindUnit(std::string_view given, SqlPosition position) {
  std::string name = Lower(given);
  if (name.ends_with('s')) name.pop_back();
  const auto* unit = std::ranges::find(kTimeUnits, name, &TimeUnit::name);
  if (unit != kTimeUnits.end()) return *unit;
  std::vector<std::string> names;
  for (const TimeUnit& known : kTimeUnits) names.emplace_back(known.name);
  position.Fail(fmt::format("unknown unit '{}'; {}", given, Suggest(name, names)));
}

Interval CheckedInterval(Interval interval, SqlPosition position) {
  if (std::max(interval.months, -interval.months) > 12 * kMostYears ||
      std::max(interval.nanos, -interval.nanos) > kMostNanos) {
    position.Fail(fmt::format("an interval can be at most {} years", kMostYears));
  }
  return interval;
}

// `amount` is a numeral.
Interval Multiply(const Interval& unit, const std::string& amount, SqlPosition position) {
  constexpr int kPlaces = 6;
  if (!ParseDouble(amount)) position.Fail(fmt::format("expected a number, but found '{}'", amount));
  const Int128 limit = PowerOfTen(30);
  const Int128 millionths = PlaceNumeral(amount, kPlaces, -limit, limit).first;
  Interval product;
  if (__builtin_mul_overflow(unit.months, millionths, &product.months) ||
      __builtin_mul_overflow(unit.nanos, millionths, &product.nanos)) {
    product = {0, 2 * kMostNanos * PowerOfTen(kPlaces)};
  }
  if (product.months % PowerOfTen(kPlaces) != 0)
    position.Fail("an interval needs a whole number of months");
  return CheckedInterval(
      {product.months / PowerOfTen(kPlaces), product.nanos / PowerOfTen(kPlaces)}, position);
}

// Parses text such as "1 day 12 hours".
Interval ParseInterval(const std::string& text, SqlPosition position) {
  std::istringstream words(text);
  std::optional<Interval> sum;
  for (std::string amount, unit; words >> amount;) {
    if (!(words >> unit)) {
      sum.reset();
      break;
    }
    const Interval part = Multiply(FindUnit(unit, position).length, amount, position);
    const Interval before = sum.value_or(Interval());
    sum = CheckedInterval({before.months + part.months, before.nanos + part.nanos}, position);
  }
  if (!sum) position.Fail(fmt::format("'{}' is not an interval, such as '7 days'", text));
  return *sum;
}

// Text that has a word in it stands for an interval, so that one can be a bound value.
std::optional<Interval> AsInterval(const Term& term) {
  if (const auto* interval = term.As<Interval>()) return *interval;
  const Literal* literal = term.As<Literal>();
  if (literal == nullptr || literal->KindFor(TextType()) != Literal::Kind::kText ||
      term.written_type || Lower(literal->text).find_first_of("dhmswy") == std::string::npos) {
    return std::nullopt;
  }
  return ParseInterval(literal->text, term.position);
}

bool IsDateOrTimestamp(const DataType& type) {
  return type.kind == TypeKind::kDate || type.is_timestamp();
}

bool HasDateOrTimestamp(const Term& term) {
  if (const auto* value = term.As<ExpressionPtr>()) return IsDateOrTimestamp((*value)->type);
  return term.written_type && IsDateOrTimestamp(*term.written_type);
}

// Bare text is read as a timestamp, in its own zone if it names one.
ExpressionPtr ToMoment(const Term& term, std::string_view user) {
  const DataType instant = TimestampType(/*zoned=*/true);
  ExpressionPtr value = Typed(term, &instant);
  if (!IsDateOrTimestamp(value->type))
    term.position.Fail(
        fmt::format("{} needs a date or a timestamp, but {}", user, Describe(*value)));
  return value;
}

// The day of the month stays, unless the new month is too short for it.
Int128 AddMonths(Int128 nanos, Int128 months) {
  using namespace std::chrono;
  const Int128 day_number = FloorDiv(nanos, kNanosPerDay);
  year_month_day date{sys_days(days(static_cast<int64_t>(day_number)))};
  date += std::chrono::months(static_cast<int64_t>(months));
  if (!date.ok()) date = date.year() / date.month() / last;
  return nanos + (sys_days(date).time_since_epoch().count() - day_number) * kNanosPerDay;
}

ExpressionPtr AddInterval(SqlPosition position, ExpressionPtr moment, Interval interval) {
  const DataType type = CommonType(moment->type, TimestampType(false)).value();
  const auto add = [interval](const Datum& value, std::deque<std::string>& /*texts*/) -> Datum {
    const Int128 nanos = std::get<Int128>(value);
    Require(nanos < kMostNanos && nanos > -kMostNanos, "the timestamp is out of range");
    return (interval.months == 0 ? nanos : AddMonths(nanos, interval.months)) + interval.nanos;
  };
  return MakeCall(position, type, {MakeCast(position, std::move(moment), type)},
                  ValueKernel(type, add));
}

// Adds or subtracts days. `days` is a whole number or, to subtract, a date.
ExpressionPtr AddDays(SqlPosition position, const ExpressionPtr& date, bool subtracts,
                      ExpressionPtr days) {
  const bool gives_days = days->type.kind == TypeKind::kDate;
  const DataType type{gives_days ? TypeKind::kBigInt : TypeKind::kDate};
  const auto add = [=](const Columns& arguments) {
    const ColumnView left(*arguments[0]);
    const ColumnView right(*arguments[1]);
    std::vector<Datum> sums(RowCount(arguments));
    for (size_t i = 0; i < sums.size(); ++i) {
      if (IsNull(left[i]) || IsNull(right[i])) continue;
      const Int128 step = std::get<int64_t>(right[i]);
      const Int128 sum = std::get<int64_t>(left[i]) + (subtracts ? -step : step);
      Require(gives_days || sum == static_cast<int32_t>(sum), "the date is out of range");
      sums[i] = static_cast<int64_t>(sum);
    }
    return BuildColumn(type, sums);
  };
  return MakeCall(position, type, {date, std::move(days)}, add, {.may_fail = !gives_days});
}

Term BindInterval(SqlCall& call) {
  const Term& given = call.arguments[0];
  if (given.As<Interval>() != nullptr && call.arguments.size() == 1) return given;
  const Literal amount = ToLiteral(given);
  if (amount.kind == Literal::Kind::kNull) return call.Gives(Literal());
  if (call.arguments.size() == 1) return call.Gives(ParseInterval(amount.text, given.position));
  const TimeUnit& unit = FindUnit(ToLiteral(call.arguments[1]).text, call.position);
  // DuckDB would drop the fraction.
  if (unit.name != "second" && std::fmod(ParseDouble(amount.text).value_or(0), 1) != 0)
    given.position.Fail(
        fmt::format("expected a whole number of {}s, but found '{}'", unit.name, amount.text));
  return call.Gives(Multiply(unit.length, amount.text, given.position));
}

// Applies one of Arrow's functions, which would need a database of zones for a zoned timestamp.
ExpressionPtr CallOnMoment(const SqlCall& call, const char* function, const DataType& type,
                           std::string_view step, ArrowOptions options = nullptr) {
  const ExpressionPtr moment = ToMoment(call.arguments.back(), call.name);
  return MakeCall(call.position, type, {MakeCast(call.position, moment, TimestampType(false))},
                  ArrowKernel(function, type, std::move(options)),
                  {.step = fmt::format("{} {}", function, step)});
}

Term BindDatePart(SqlCall& call) {
  const DataType type{TypeKind::kBigInt};
  const std::string part = call.arguments.size() == 1
                               ? std::string(call.name)
                               : Lower(ConstantText(call.arguments[0], call.name).value_or(""));
  if (part == "doy") return call.Gives(CallOnMoment(call, "day_of_year", type, part));
  if (part == "isoyear") return call.Gives(CallOnMoment(call, "iso_year", type, part));
  if (part == "dow" || part == "isodow") {
    constexpr uint32_t kMonday = 1;
    constexpr uint32_t kSunday = 7;
    const auto options = std::make_shared<arrow::compute::DayOfWeekOptions>(
        /*count_from_zero=*/part == "dow", part == "dow" ? kSunday : kMonday);
    return call.Gives(CallOnMoment(call, "day_of_week", type, part, options));
  }
  const TimeUnit& unit = FindUnit(part, call.arguments[0].position);
  if (unit.extractor == nullptr) call.arguments[0].position.Fail("the finest part is the second");
  return call.Gives(CallOnMoment(call, unit.extractor, type, unit.name));
}

Term BindDateTrunc(SqlCall& call) {
  const TimeUnit& unit =
      FindUnit(ConstantText(call.arguments[0], call.name).value_or(""), call.arguments[0].position);
  const auto options = std::make_shared<arrow::compute::RoundTemporalOptions>(1, unit.truncation);
  const bool zoned = ToMoment(call.arguments[1], call.name)->type.kind == TypeKind::kZonedTimestamp;
  return call.Gives(MakeCast(
      call.position, CallOnMoment(call, "floor_temporal", TimestampType(false), unit.name, options),
      TimestampType(zoned)));
}

constexpr auto kTimeFunctions = std::to_array<SqlFunction>({
    {" interval", 1, 2, BindInterval},
    {"date_part", 2, 2, BindDatePart},
    {"year", 1, 1, BindDatePart},
    {"month", 1, 1, BindDatePart},
    {"day", 1, 1, BindDatePart},
    {"hour", 1, 1, BindDatePart},
    {"minute", 1, 1, BindDatePart},
    {"second", 1, 1, BindDatePart},
    {"date_trunc", 2, 2, BindDateTrunc},
});

}  // namespace

std::span<const SqlFunction> TimeFunctions() { return kTimeFunctions; }

std::optional<Term> BindTimeArithmetic(SqlCall& call) {
  const auto is_timely = [](const Term& term) {
    return HasDateOrTimestamp(term) || term.As<Interval>() != nullptr;
  };
  if (std::ranges::none_of(call.arguments, is_timely)) return std::nullopt;
  if (call.arguments[0].IsNullLiteral() || call.arguments[1].IsNullLiteral())
    return call.Gives(Literal());
  const bool subtracts = call.name == "-";
  // Where the order is free, a date comes first, and otherwise an interval comes last.
  if (!subtracts && !HasDateOrTimestamp(call.arguments[0]) &&
      (HasDateOrTimestamp(call.arguments[1]) || call.arguments[0].As<Interval>() != nullptr)) {
    std::swap(call.arguments[0], call.arguments[1]);
  }
  const Term& left = call.arguments[0];
  const Term& right = call.arguments[1];
  if (const auto* unit = right.As<Interval>(); unit != nullptr && call.name == "*")
    return call.Gives(Multiply(*unit, ToLiteral(left).text, left.position));
  if (!subtracts && call.name != "+")
    call.position.Fail(fmt::format("{} cannot take a date, a timestamp or an interval", call.name));

  if (std::optional<Interval> step = AsInterval(right)) {
    if (subtracts) step = {-step->months, -step->nanos};
    if (const auto* first = left.As<Interval>()) {
      return call.Gives(CheckedInterval({first->months + step->months, first->nanos + step->nanos},
                                        call.position));
    }
    return call.Gives(AddInterval(call.position, ToMoment(left, call.name), *step));
  }
  const ExpressionPtr moment = ToMoment(left, call.name);
  const Literal* literal = right.As<Literal>();
  const bool is_count =
      literal != nullptr && literal->kind != Literal::Kind::kText && ParseInt(literal->text);
  const DataType count_type{TypeKind::kInt};
  const ExpressionPtr other = Typed(right, is_count ? &count_type : &moment->type);
  if (moment->type.kind == TypeKind::kDate &&
      (other->type.is_integer() || (subtracts && other->type.kind == TypeKind::kDate))) {
    return call.Gives(AddDays(call.position, moment, subtracts, other));
  }
  if (subtracts && IsDateOrTimestamp(other->type)) return call.Gives(Elapsed{moment, other});
  right.position.Fail(
      fmt::format("expected an interval, such as INTERVAL 7 DAY, but {}", Describe(*other)));
}

// The interval moves to the side that is constant, if one is, so that the other can be a subject.
Predicate CompareElapsed(const Elapsed& elapsed, int accepted, const Term& interval) {
  const std::optional<Interval> given = AsInterval(interval);
  if (!given) interval.position.Fail("expected an interval, such as INTERVAL 7 DAY");
  // Intervals are compared as if each month had 30 days.
  const Int128 nanos = given->nanos + given->months * 30 * kNanosPerDay;
  const SqlPosition position = interval.position;
  if (elapsed.later->kind == Expression::Kind::kConstant) {
    return BindComparison({position, AddInterval(position, elapsed.later, {0, -nanos})}, accepted,
                          {position, elapsed.earlier});
  }
  return BindComparison({position, elapsed.later}, accepted,
                        {position, AddInterval(position, elapsed.earlier, {0, nanos})});
}

}  // namespace lakevec
