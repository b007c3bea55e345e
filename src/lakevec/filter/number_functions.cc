// Arithmetic and rounding. Exact numbers never wrap around: a result that does not fit is an error.
#include <arrow/array/array_base.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/type.h>

#include <algorithm>
#include <array>

#include "lakevec/columns/arrow_types.h"
#include "lakevec/filter/functions.h"

namespace lakevec {
namespace {

// Arrow's function for each operator. For exact numbers it has the suffix _checked.
constexpr auto kArithmetic =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"+", "add"},
                                                                  {"-", "subtract"},
                                                                  {"*", "multiply"},
                                                                  {"/", "divide"},
                                                                  {"//", "divide"},
                                                                  {"%", "remainder"}});

constexpr int64_t kMostRoundedDigits = 38;

ExpressionPtr ToNumber(const Term& term, std::string_view user, const DataType* beside = nullptr) {
  const DataType any_number{TypeKind::kInt};
  ExpressionPtr value = Typed(term, beside != nullptr ? beside : &any_number);
  if (!value->type.is_number()) {
    term.position.Fail(fmt::format("{} needs a number, but {}", user, Describe(*value)));
  }
  return value;
}

// Arrow refuses an operation whose result could have more than 38 digits, even if no row's has. So
// this computes in 256 bits, and checks each result.
Kernel WideDecimalKernel(const std::string& function, const DataType& result) {
  return [function, type = ToArrowType(result)](const Columns& arguments) {
    Columns wide;
    for (const Column& argument : arguments) {
      const auto& own = static_cast<const arrow::DecimalType&>(*argument->type());
      // The product of two numbers of 38 digits would be too long even so.
      const int digits = std::min(own.precision(), kMaxDecimalDigits - (wide.empty() ? 0 : 1));
      wide.push_back(CastExactly(argument, arrow::decimal256(digits, own.scale())));
    }
    return CastExactly(CallArrow(function, wide), type);
  };
}

Term DecimalArithmetic(const SqlCall& call, const std::string& function,
                       std::vector<ExpressionPtr> both) {
  for (ExpressionPtr& side : both) side = MakeCast(call.position, side, AsDecimal(side->type));
  const DataType& a = both[0]->type;
  const DataType& b = both[1]->type;
  const int scale = call.name == "*" ? a.scale + b.scale : std::max(a.scale, b.scale);
  if (scale > kMaxDecimalDigits) {
    call.position.Fail(
        fmt::format("the product would have {} decimal places; CAST a side to DOUBLE", scale));
  }
  const int digits =
      call.name == "*" ? a.size + b.size : std::max(a.size - a.scale, b.size - b.scale) + scale + 1;
  const DataType type = DecimalType(digits, scale);
  const bool is_wide = digits >= kMaxDecimalDigits;
  return call.Gives(
      MakeCall(call.position, type, both,
               is_wide ? WideDecimalKernel(function, type) : ArrowKernel(function, type),
               {.may_fail = is_wide || call.name == "%"}));
}

Term BindArithmetic(SqlCall& call) {
  if (std::optional<Term> timely = BindTimeArithmetic(call)) return std::move(*timely);
  // The side that has a type of its own goes first.
  const size_t first = call.arguments[0].As<Literal>() != nullptr ? 1 : 0;
  std::vector<ExpressionPtr> both(2);
  both[first] = ToNumber(call.arguments[first], call.name);
  both[1 - first] = ToNumber(call.arguments[1 - first], call.name, &both[first]->type);

  DataType type = CommonType(both[0]->type, both[1]->type).value();
  if (!type.is_real() && (call.name == "/" || (call.name == "//" && !type.is_integer())))
    type = {TypeKind::kDouble};
  const auto* known =
      std::ranges::find(kArithmetic, call.name, [](auto entry) { return entry.first; });
  const std::string function = std::string(known->second) + (type.is_real() ? "" : "_checked");
  if (type.kind == TypeKind::kDecimal) return DecimalArithmetic(call, function, std::move(both));
  for (ExpressionPtr& side : both) side = MakeCast(call.position, side, type);
  return call.Gives(MakeCall(call.position, type, both, ArrowKernel(function, type),
                             {.may_fail = !type.is_real()}));
}

// abs, and the signs + and -.
Term BindSign(SqlCall& call) {
  const bool negates = call.name == " negate";
  if (const auto* interval = call.arguments[0].As<Interval>(); interval != nullptr && negates)
    return call.Gives(Interval{-interval->months, -interval->nanos});
  const ExpressionPtr value = ToNumber(call.arguments[0], call.name == "abs" ? "abs" : "a sign");
  if (call.name == " plus") return call.Gives(value);
  return call.Gives(MakeCall(call.position, value->type, {value},
                             ArrowKernel(negates ? "negate_checked" : "abs_checked", value->type),
                             {.may_fail = value->type.is_integer()}));
}

Term BindRound(SqlCall& call) {
  const ExpressionPtr value = ToNumber(call.arguments[0], call.name);
  const DataType& type = value->type;
  const std::optional<int64_t> places =
      call.arguments.size() > 1 ? ConstantInteger(call.arguments[1], call.name) : 0;
  if (!places) return call.Gives(MakeNull(call.position, type));
  if (*places > kMostRoundedDigits || *places < -kMostRoundedDigits)
    call.arguments[1].position.Fail(
        fmt::format("round takes at most {} places", kMostRoundedDigits));
  if (!type.is_real() && *places >= type.scale) return call.Gives(value);
  const auto scale = static_cast<int32_t>(std::max<int64_t>(*places, 0));
  ExpressionPtr rounded = value;
  if (type.kind != TypeKind::kDecimal || *places < 0) {
    const auto options = std::make_shared<arrow::compute::RoundOptions>(
        *places, arrow::compute::RoundMode::HALF_TOWARDS_INFINITY);
    // Arrow refuses to round to more digits than the type has, so exact numbers are widened.
    const DataType wide =
        type.is_real() ? DataType{TypeKind::kDouble} : DecimalType(kMaxDecimalDigits, type.scale);
    rounded = MakeCall(call.position, wide, {MakeCast(call.position, value, wide)},
                       ArrowKernel("round", wide, options), {.may_fail = true});
  }
  return call.Gives(
      MakeCast(call.position, rounded,
               type.kind == TypeKind::kDecimal ? DecimalType(type.size, scale) : type));
}

Term BindFloorOrCeiling(SqlCall& call) {
  const ExpressionPtr value = ToNumber(call.arguments[0], call.name);
  if (value->type.is_integer())
    return call.Gives(MakeCast(call.position, value, {TypeKind::kDouble}));
  const bool is_real = value->type.is_real();
  const DataType wide =
      is_real ? value->type : DecimalType(value->type.size + 1, value->type.scale);
  const ExpressionPtr whole = MakeCall(call.position, wide, {MakeCast(call.position, value, wide)},
                                       ArrowKernel(call.name == "floor" ? "floor" : "ceil", wide));
  return call.Gives(is_real ? whole
                            : MakeCast(call.position, whole, DecimalType(value->type.size, 0)));
}

constexpr auto kNumberFunctions = std::to_array<SqlFunction>({
    {"+", 2, 2, BindArithmetic},
    {"-", 2, 2, BindArithmetic},
    {"*", 2, 2, BindArithmetic},
    {"/", 2, 2, BindArithmetic},
    {"//", 2, 2, BindArithmetic},
    {"%", 2, 2, BindArithmetic},
    {" negate", 1, 1, BindSign},
    {" plus", 1, 1, BindSign},
    {"abs", 1, 1, BindSign},
    {"round", 1, 2, BindRound},
    {"floor", 1, 1, BindFloorOrCeiling},
    {"ceil", 1, 1, BindFloorOrCeiling},
    {"ceiling", 1, 1, BindFloorOrCeiling},
});

}  // namespace

std::span<const SqlFunction> NumberFunctions() { return kNumberFunctions; }

}  // namespace lakevec
