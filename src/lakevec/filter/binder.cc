#include "lakevec/filter/binder.h"

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/filter/functions.h"

namespace lakevec {
namespace {

// Also checks the number of arguments.
const SqlFunction& FindFunction(const Syntax& call) {
  const auto kinds = {ConditionFunctions(), ChoiceFunctions(), NumberFunctions(), TextFunctions(),
                      PatternFunctions(),   TimeFunctions(),   NestedFunctions(), JsonFunctions()};
  for (const std::span<const SqlFunction> kind : kinds) {
    const auto found = std::ranges::find(kind, call.text, &SqlFunction::name);
    if (found == kind.end()) continue;
    const size_t count = call.arguments.size();
    if (count >= found->least_arguments && count <= found->most_arguments) return *found;
    const bool too_few = count < found->least_arguments;
    const char* bound = found->least_arguments == found->most_arguments ? ""
                        : too_few                                       ? "at least "
                                                                        : "at most ";
    const auto limit =
        static_cast<int64_t>(too_few ? found->least_arguments : found->most_arguments);
    call.position.Fail(fmt::format("{} takes {}{}, but has {}", call.text, bound,
                                   Count(limit, "argument"), count));
  }
  std::vector<std::string> names = {"now", "today"};
  for (const std::span<const SqlFunction> kind : kinds) {
    for (const SqlFunction& function : kind) {
      if (function.name[0] >= 'a' && function.name[0] <= 'z') names.emplace_back(function.name);
    }
  }
  std::ranges::sort(names);
  call.position.Fail(
      fmt::format("unknown function '{}'; {}", call.text, Suggest(call.text, names)));
}

}  // namespace

Term Binder::Bind(const Syntax& node) {
  if (node.kind != Syntax::Kind::kCall) return BindLeaf(node);
  if (node.text == "now" || node.text == "today") return BindClock(node);
  const SqlFunction& function = FindFunction(node);
  SqlCall call{function.name, node.position, {}, node.type};
  call.arguments.reserve(node.arguments.size());
  for (const Syntax* argument : node.arguments) call.arguments.push_back(Bind(*argument));
  return function.bind(call);
}

Term Binder::BindLeaf(const Syntax& node) const {
  if (node.kind == Syntax::Kind::kParam) return {node.position, params_[node.param]};
  if (node.kind == Syntax::Kind::kNumber)
    return {node.position, Literal{Literal::Kind::kNumber, node.text}};
  if (node.kind == Syntax::Kind::kText)
    return {node.position, Literal{Literal::Kind::kText, node.text}, node.type};
  const size_t column = node.position.Blame([&] {
    try {
      return schema_.IndexOf(node.text);
    } catch (const Error& error) {
      Fail(error.code(), "{} (text goes in 'single quotes')", error.what());
    }
  });
  return {node.position, MakeColumn(node.position, schema_, column)};
}

Term Binder::BindClock(const Syntax& node) {
  if (!node.arguments.empty()) node.position.Fail(node.text + " takes no arguments");
  has_read_clock_ = true;
  const ExpressionPtr now = MakeConstant(node.position, TimestampType(/*zoned=*/true),
                                         Int128{now_millis_} * kNanosPerMilli);
  return {node.position,
          node.text == "now" ? now : MakeCast(node.position, now, {TypeKind::kDate})};
}

}  // namespace lakevec
