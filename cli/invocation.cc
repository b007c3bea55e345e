#include "invocation.h"

#include <arrow/table.h>
#include <arrow/util/value_parsing.h>

#include <cstdio>
#include <cstdlib>

namespace lakevec::cli {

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
    bool has_zone = false;
    if (!arrow::internal::ParseTimestampISO8601(text->data(), text->size(), arrow::TimeUnit::MILLI,
                                                &at.as_of_millis.emplace(), &has_zone) ||
        !has_zone) {
      Fail(Errc::kInvalidArgument,
           "--as-of is '{}'; expected a time with its zone, such as 2026-01-31T12:00:00Z", *text);
    }
  }
  return at;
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

std::optional<std::vector<std::string>> ChosenColumns(const Arguments& arguments) {
  if (arguments.columns.empty()) return std::nullopt;
  std::vector<std::string> names;
  for (const std::string& name : arguments.columns) names.emplace_back(Trim(name));
  return names;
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
