#include "invocation.h"

#include <arrow/table.h>
#include <arrow/util/value_parsing.h>

#include <cstdio>
#include <cstdlib>

namespace lakevec::cli {
namespace {

// In milliseconds since 1970. Empty unless `text` is an ISO time with its zone.
std::optional<int64_t> ParseZonedTime(const std::string& text) {
  int64_t millis = 0;
  bool has_zone = false;
  const bool is_time = arrow::internal::ParseTimestampISO8601(
      text.data(), text.size(), arrow::TimeUnit::MILLI, &millis, &has_zone);
  return is_time && has_zone ? std::optional(millis) : std::nullopt;
}

}  // namespace

void Warn(Invocation& call, const std::string& warning) {
  call.progress.Erase();
  std::fputs(fmt::format("lakevec: warning: {}\n", Printable(warning)).c_str(), stderr);
}

void Say(Invocation& call, const std::string& line) {
  call.progress.Erase();
  Print(Printable(line) + "\n");
}

void Show(Invocation& call, engine::RowsResult&& result) {
  const auto rows = Take(call, std::move(result));
  call.progress.Erase();
  WriteRows(call.arguments.output, *rows);
}

void ShowStream(Invocation& call, engine::Result<engine::RowStream>&& result,
                std::string_view stage) {
  const engine::RowStream rows = Take(call, std::move(result));
  if (!call.arguments.output.path.empty()) call.context.BeginStage(stage);
  WriteRows(call.arguments.output, rows.schema, [&] {
    auto batch = Take(call, rows.next(call.context));
    if (batch) call.context.Advance(batch->num_rows());
    return batch;
  });
}

Properties ParseOptions(const std::vector<std::string>& pairs) {
  Properties options;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    options[std::string(Trim(pair.substr(0, equals)))] = pair.substr(equals + 1);
  }
  return options;
}

PointInTime GivenPointInTime(const Arguments& arguments) {
  PointInTime at = arguments.at;
  if (const auto& text = arguments.as_of) {
    at.as_of_millis = ParseZonedTime(*text);
    Require(at.as_of_millis.has_value(),
            "--as-of is '{}'; expected a time with its zone, such as 2026-01-31T12:00:00Z", *text);
  }
  return at;
}

PointInTime ParseState(const std::string& text) {
  constexpr std::string_view kTagMark = "tag:";
  if (text.starts_with(kTagMark)) return {.tag = text.substr(kTagMark.size())};
  if (const std::optional<int64_t> id = ParseInt(text)) return {.snapshot = id};
  if (const std::optional<int64_t> millis = ParseZonedTime(text)) return {.as_of_millis = millis};
  return {.tag = text};
}

std::optional<engine::OpenedCatalog> GivenCatalog(Invocation& call) {
  const Arguments& arguments = call.arguments;
  if (!arguments.catalog) return std::nullopt;
  Properties options = ParseOptions(arguments.catalog_options);
  // Other users can see a command line, but not the environment.
  if (const char* token = std::getenv("LAKEVEC_CATALOG_TOKEN")) options.try_emplace("token", token);
  return Take(call, engine::OpenedCatalog::Open(call.context, *arguments.catalog, options,
                                                ParseOptions(arguments.storage_options)));
}

engine::Place GivenPlace(Invocation& call) {
  const Arguments& arguments = call.arguments;
  return {arguments.table, ParseOptions(arguments.storage_options), nullptr, arguments.index_dir,
          GivenCatalog(call)};
}

Dataset OpenAtGivenTime(Invocation& call) {
  return Take(call,
              Dataset::Open(call.context, {GivenPlace(call), GivenPointInTime(call.arguments)}));
}

Dataset OpenLatest(Invocation& call) {
  return Take(call, Dataset::Open(call.context, {GivenPlace(call)}));
}

std::optional<std::vector<std::string>> GivenColumns(const std::vector<std::string>& names) {
  if (names.empty()) return std::nullopt;
  std::vector<std::string> trimmed;
  for (const std::string& name : names) trimmed.emplace_back(Trim(name));
  return trimmed;
}

Where WithParams(const Arguments& arguments, std::string sql) {
  Where where{std::move(sql)};
  for (const std::string& value : arguments.params)
    where.params.push_back({Literal::Kind::kUntyped, value});
  return where;
}

std::optional<Where> GivenFilter(const Arguments& arguments) {
  Require(arguments.where || arguments.params.empty(), "--param was given without a filter");
  return arguments.where ? std::optional(WithParams(arguments, *arguments.where)) : std::nullopt;
}

ReadOptions GivenReadOptions(const Invocation& call) {
  ReadOptions options(call.arguments.read_options);
  options.storage = ParseOptions(call.arguments.storage_options);
  for (const auto& [column, type] : ParseOptions(call.arguments.types)) {
    options.types[column] =
        WithErrorContext("--type", [&, &type = type] { return DataType::Parse(type); });
  }
  return options;
}

Data GivenFiles(const Invocation& call) {
  return Data::Files(call.arguments.files, GivenReadOptions(call));
}

Data GivenKeys(const Invocation& call) {
  return call.arguments.keys.empty() ? GivenFiles(call) : Data::KeysAsText(call.arguments.keys);
}

}  // namespace lakevec::cli
