// Values inside JSON text. A path is a key, an index from 0, a JSON pointer such as '/a/0', or a
// JSONPath without wildcards such as '$.a[0]'.
#include <simdjson.h>

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"
#include "lakevec/filter/functions.h"

namespace lakevec {
namespace {

// One step into an object or an array. Only a step of a pointer can be both.
struct JsonStep {
  std::optional<std::string> key;
  std::optional<int64_t> index;  // A negative one counts from the end.
};

std::vector<JsonStep> ParseJsonPointer(std::string_view pointer) {
  std::vector<JsonStep> steps;
  for (size_t at = 0; at < pointer.size(); ++at) {
    if (pointer[at] == '/') {
      steps.push_back({""});
    } else if (pointer.substr(at, 2) == "~0" || pointer.substr(at, 2) == "~1") {
      steps.back().key.value() += pointer[++at] == '0' ? '~' : '/';
    } else {
      steps.back().key.value() += pointer[at];
    }
  }
  for (JsonStep& step : steps) {
    if (std::ranges::all_of(step.key.value(), IsDigit)) step.index = ParseInt(step.key.value());
  }
  return steps;
}

// `rest` is what follows the $. Empty if it is malformed.
std::optional<std::vector<JsonStep>> ParseJsonPath(std::string_view rest) {
  std::vector<JsonStep> steps;
  while (!rest.empty()) {
    const bool is_index = rest.starts_with('[');
    const bool is_quoted = rest.starts_with(".\"");
    if (!is_index && !rest.starts_with('.')) return std::nullopt;
    rest.remove_prefix(is_quoted || rest.starts_with("[#-") ? 2 : 1);
    const size_t end = std::min(rest.find_first_of(is_index    ? "]"
                                                   : is_quoted ? "\""
                                                               : ".["),
                                rest.size());
    const std::string_view text = rest.substr(0, end);
    const size_t closer = is_index || is_quoted ? 1 : 0;
    const bool is_valid = is_index ? ParseInt(text).has_value()
                                   : is_quoted || (!text.empty() && !text.starts_with('*'));
    if (!is_valid || end + closer > rest.size()) return std::nullopt;
    steps.push_back(is_index ? JsonStep{.index = ParseInt(text)} : JsonStep{std::string(text)});
    rest.remove_prefix(end + closer);
  }
  return steps;
}

std::vector<JsonStep> StepsOf(const Literal& path, SqlPosition position) {
  if (path.kind == Literal::Kind::kNumber && ParseInt(path.text))
    return {{.index = ParseInt(path.text)}};
  if (path.KindFor(TextType()) != Literal::Kind::kText)
    position.Fail("expected a key, an index or a path");
  if (path.text.starts_with('/')) return ParseJsonPointer(path.text);
  if (!path.text.starts_with('$')) return {{path.text}};
  const auto steps = ParseJsonPath(std::string_view(path.text).substr(1));
  if (!steps) position.Fail(fmt::format("'{}' is not a path of the form '$.key[0]'", path.text));
  return *steps;
}

std::optional<simdjson::dom::element> FollowSteps(simdjson::dom::element at,
                                                  std::span<const JsonStep> steps) {
  for (const JsonStep& step : steps) {
    if (step.index && at.is_array()) {
      const simdjson::dom::array array = at.get_array().value_unsafe();
      const int64_t index =
          *step.index + (*step.index < 0 ? static_cast<int64_t>(array.size()) : 0);
      if (index < 0 || array.at(index).get(at) != simdjson::SUCCESS) return std::nullopt;
    } else if (!step.key || at.at_key(*step.key).get(at) != simdjson::SUCCESS) {
      return std::nullopt;
    }
  }
  return at;
}

// With `as_text`, a string loses its quotes and JSON's null becomes SQL's.
ExpressionPtr ExtractJson(SqlPosition position, const ExpressionPtr& json, const Literal& path,
                          SqlPosition path_position, bool as_text) {
  const auto extract = [steps = StepsOf(path, path_position), as_text](const Columns& arguments) {
    simdjson::dom::parser parser;
    const auto map = [&](const Datum& value, std::deque<std::string>& texts) -> Datum {
      constexpr size_t kShownBytes = 40;
      const auto text = std::get<std::string_view>(value);
      simdjson::dom::element root;
      if (const simdjson::error_code error = parser.parse(text.data(), text.size()).get(root)) {
        Fail(Errc::kInvalidArgument, "'{}' is not valid JSON{}", text.substr(0, kShownBytes),
             error == simdjson::NUMBER_ERROR ? ", or has a number beyond 64 bits" : "");
      }
      const std::optional<simdjson::dom::element> found = FollowSteps(root, steps);
      if (!found || (as_text && found->is_null())) return {};
      return std::string_view(as_text && found->is_string()
                                  ? texts.emplace_back(found->get_string().value_unsafe())
                                  : texts.emplace_back(simdjson::minify(*found)));
    };
    return ValueKernel(TextType(), map)(arguments);
  };
  const std::string step =
      fmt::format("{} {} {}", as_text ? "->>" : "->", static_cast<int>(path.kind), path.text);
  return MakeCall(position, TextType(), {json}, extract, {.may_fail = true, .step = step});
}

template <bool kAsText>
Term BindJsonExtract(SqlCall& call) {
  const ExpressionPtr json = ToText(call.arguments[0], call.name);
  const Literal path =
      call.arguments.size() > 1 ? ToLiteral(call.arguments[1]) : Literal{Literal::Kind::kText, "$"};
  if (path.kind == Literal::Kind::kNull) return call.Gives(MakeNull(call.position, TextType()));
  return {.position = call.position,
          .form = ExtractJson(call.position, json, path, call.arguments.back().position, kAsText),
          .is_json = !kAsText};
}

constexpr auto kJsonFunctions = std::to_array<SqlFunction>({
    {"->", 2, 2, BindJsonExtract<false>},
    {"json_extract", 2, 2, BindJsonExtract<false>},
    {" json", 1, 1, BindJsonExtract<false>},
    {"->>", 2, 2, BindJsonExtract<true>},
    {"json_extract_string", 2, 2, BindJsonExtract<true>},
});

}  // namespace

std::span<const SqlFunction> JsonFunctions() { return kJsonFunctions; }

ExpressionPtr UnquoteJson(const Term& json) {
  return ExtractJson(json.position, Typed(json), {Literal::Kind::kText, "$"}, json.position,
                     /*as_text=*/true);
}

}  // namespace lakevec
