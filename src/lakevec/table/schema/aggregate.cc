#include "lakevec/table/schema/aggregate.h"

#include <algorithm>
#include <set>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

using Function = Aggregate::Function;

// In the order of Function.
const std::vector<std::string>& FunctionNames() {
  static const std::vector<std::string> kNames = {"last_value",  "last_non_null_value",
                                                  "first_value", "first_non_null_value",
                                                  "min",         "max",
                                                  "bool_and",    "bool_or",
                                                  "sum",         "product",
                                                  "listagg"};
  return kNames;
}

const std::string& NameOf(Function function) {
  return FunctionNames()[static_cast<size_t>(function)];
}

bool Accepts(Function function, const DataType& type) {
  switch (function) {
    case Function::kMin:
    case Function::kMax:
      return !type.is_nested();
    case Function::kBoolAnd:
    case Function::kBoolOr:
      return type.kind == TypeKind::kBoolean;
    case Function::kSum:
    case Function::kProduct:
      return type.is_integer() || type.is_real() || type.kind == TypeKind::kDecimal;
    case Function::kListAgg:
      return type.is_text();
    default:
      return true;
  }
}

std::vector<std::string_view> SplitListItems(std::string_view text, std::string_view delimiter) {
  std::vector<std::string_view> items;
  for (size_t end = 0; !delimiter.empty() && (end = text.find(delimiter)) != text.npos;) {
    items.push_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
  }
  items.push_back(text);
  return items;
}

double RealArithmetic(double a, char operation, double b) {
  if (operation == '+' || operation == '-') return operation == '+' ? a + b : a - b;
  return operation == '*' ? a * b : a / b;
}

// Computes `a operation b` on fixed-point numbers in which `unit` stands for 1. With `round`, the
// result rounds half away from zero. Returns nothing on overflow or division by zero.
std::optional<Int128> ExactArithmetic(Int128 a, char operation, Int128 b, Int128 unit, bool round) {
  constexpr Int128 kLeast = Int128{1} << 127;  // It has no negation. Only damaged files hold it.
  if (a == kLeast || b == kLeast) return std::nullopt;
  Int128 result = 0;
  if (operation == '+' || operation == '-') {
    if (__builtin_add_overflow(a, operation == '+' ? b : -b, &result)) return std::nullopt;
    return result;
  }
  const Int128 divisor = operation == '*' ? unit : b;
  if (divisor == 0 || __builtin_mul_overflow(a, operation == '*' ? b : unit, &result)) {
    return std::nullopt;
  }
  const auto magnitude = [](Int128 value) { return value < 0 ? -value : value; };
  const Int128 rest = magnitude(result % divisor);
  const int away = (result < 0) == (divisor < 0) ? 1 : -1;
  return result / divisor + (round && rest >= magnitude(divisor) - rest ? away : 0);
}

}  // namespace

std::optional<Aggregate> Aggregate::FromOptions(const Options& options, const Field& field,
                                                bool required) {
  const std::string prefix = "fields." + field.name + ".";
  std::string name = options.Text(prefix + "aggregate-function",
                                  options.Text("fields.default-aggregate-function"));
  if (name.empty() && !required) return std::nullopt;
  if (name.empty()) name = NameOf(Function::kLastNonNullValue);
  if (name == "first_not_null_value") name = NameOf(Function::kFirstNonNullValue);

  const auto found = std::ranges::find(FunctionNames(), name);
  if (found == FunctionNames().end()) {
    Fail(Errc::kUnsupported, "column '{}': the aggregate function '{}' is not supported; {}",
         field.name, name, Suggest(name, FunctionNames()));
  }
  Aggregate aggregate(field, static_cast<Function>(found - FunctionNames().begin()));
  if (!Accepts(aggregate.function_, field.type)) {
    Fail(Errc::kInvalidArgument, "column '{}' is {}, which the function '{}' cannot aggregate",
         field.name, field.type.ToString(), name);
  }
  aggregate.ignore_retract_ = options.Flag(prefix + "ignore-retract");
  aggregate.distinct_ = options.Flag(prefix + "distinct");
  aggregate.delimiter_ = options.Text(prefix + "list-agg-delimiter", ",");
  return aggregate;
}

Cell Aggregate::Add(Cell older, Cell newer, bool& started, Texts& texts) const {
  if (function_ == Function::kLastValue) return newer;
  if (function_ == Function::kFirstValue) return std::exchange(started, true) ? older : newer;
  if (IsNull(newer.value)) return older;
  if (function_ == Function::kFirstNonNullValue) {
    return std::exchange(started, true) ? older : newer;
  }
  if (function_ == Function::kListAgg) return Concatenate(older, newer, texts);
  if (IsNull(older.value)) return newer;
  switch (function_) {
    case Function::kMin:
    case Function::kBoolAnd:
      return Compare(newer.value, older.value) < 0 ? newer : older;
    case Function::kMax:
    case Function::kBoolOr:
      return Compare(newer.value, older.value) > 0 ? newer : older;
    case Function::kSum:
    case Function::kProduct:
      return Arithmetic(older.value, function_ == Function::kSum ? '+' : '*', newer.value);
    default:
      return newer;
  }
}

void Aggregate::CheckRetractable() const {
  if (ignore_retract_ || function_ <= Function::kLastNonNullValue || function_ == Function::kSum ||
      function_ == Function::kProduct) {
    return;
  }
  Fail(Errc::kInvalidArgument,
       "the function '{}' of column '{}' cannot retract a value; set fields.{}.ignore-retract=true",
       NameOf(function_), field_.name, field_.name);
}

Cell Aggregate::Retract(Cell total, Cell retracted) const {
  CheckRetractable();
  if (ignore_retract_ || (IsNull(retracted.value) && function_ != Function::kLastValue)) {
    return total;
  }
  if (function_ <= Function::kLastNonNullValue) return {};
  if (!IsNull(total.value)) {
    return Arithmetic(total.value, function_ == Function::kSum ? '-' : '/', retracted.value);
  }
  if (function_ == Function::kProduct) return total;
  const Datum zero =
      std::visit([](auto value) -> Datum { return decltype(value){}; }, retracted.value);
  return Arithmetic(zero, '-', retracted.value);
}

Cell Aggregate::Arithmetic(const Datum& a, char operation, const Datum& b) const {
  const DataType& type = field_.type;
  if (type.is_real()) {
    const double result = RealArithmetic(std::get<double>(a), operation, std::get<double>(b));
    return {type.kind == TypeKind::kFloat ? static_cast<float>(result) : result};
  }
  if (type.kind == TypeKind::kDecimal) {
    const auto result = ExactArithmetic(std::get<Int128>(a), operation, std::get<Int128>(b),
                                        PowerOfTen(type.scale), true);
    if (result && *result < PowerOfTen(type.size) && *result > -PowerOfTen(type.size)) {
      return {*result};
    }
  } else {
    const auto result =
        ExactArithmetic(std::get<int64_t>(a), operation, std::get<int64_t>(b), 1, false);
    const int bytes = 1 << (static_cast<int>(type.kind) - static_cast<int>(TypeKind::kTinyInt));
    const Int128 limit = Int128{1} << (8 * bytes - 1);
    if (result && *result >= -limit && *result < limit) return {static_cast<int64_t>(*result)};
  }
  Fail(Errc::kInvalidArgument, "column '{}': {} {} {} does not fit {}", field_.name,
       FormatDatum(type, a), operation, FormatDatum(type, b), type.ToString());
}

Cell Aggregate::Concatenate(Cell older, Cell newer, Texts& texts) const {
  const auto blank = [](const Datum& value) {
    return IsNull(value) || Trim(std::get<std::string_view>(value)).empty();
  };
  if (blank(newer.value)) return older;
  if (blank(older.value)) return newer;

  const auto head = std::get<std::string_view>(older.value);
  const auto tail = std::get<std::string_view>(newer.value);
  std::vector<std::string_view> added = {tail};
  if (distinct_) {
    const std::vector<std::string_view> known = SplitListItems(head, delimiter_);
    std::set<std::string_view> seen(known.begin(), known.end());
    added.clear();
    for (const std::string_view item : SplitListItems(tail, delimiter_)) {
      if (!blank(item) && seen.insert(item).second) added.push_back(item);
    }
  }
  // Growing the running total in place keeps a long run of versions from taking quadratic space.
  const bool own = !texts.empty() && texts.back().data() == head.data();
  std::string& text = own ? texts.back() : texts.emplace_back(head);
  for (const std::string_view item : added) text.append(delimiter_).append(item);
  return {std::string_view(text)};
}

}  // namespace lakevec
