#include "commands.h"

#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/value_parsing.h>

#include <algorithm>
#include <cstdio>

#include "lakevec/base/system.h"
#include "lakevec/base/text.h"
#include "lakevec/base/units.h"
#include "lakevec/format/civil_time.h"
#include "lakevec/ingest/files/input_files.h"
#include "lakevec/ingest/join_reader.h"
#include "lakevec/ingest/load.h"
#include "lakevec/ingest/text/spellings.h"
#include "lakevec/io/disk_cache.h"
#include "lakevec/search/duplicates.h"
#include "lakevec/search/recall.h"
#include "lakevec/search/search.h"
#include "lakevec/search/splits.h"
#include "lakevec/table/read/history.h"
#include "lakevec/table/read/info.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/read/warm.h"
#include "lakevec/table/upkeep/expire.h"
#include "lakevec/table/upkeep/maintain.h"
#include "lakevec/table/upkeep/tags.h"
#include "lakevec/table/upkeep/verify.h"
#include "lakevec/table/write/alter.h"
#include "lakevec/table/write/alter_index.h"
#include "lakevec/table/write/claim.h"
#include "lakevec/table/write/restore.h"
#include "reports.h"

namespace lakevec::cli {
namespace {

void Warn(Invocation& call, const std::string& warning) {
  call.progress.Erase();
  if (!warning.empty()) {
    std::fputs(fmt::format("lakevec: warning: {}\n", Printable(warning)).c_str(), stderr);
  }
}

void Say(Invocation& call, const std::string& line) {
  call.progress.Erase();
  Print(Printable(line) + "\n");
}

void Report(Invocation& call, std::string_view verb, const WriteResult& result) {
  Warn(call, result.warning);
  Say(call, fmt::format("{} {}{}", verb, Count(result.rows, "row"),
                        result.snapshot_id > 0
                            ? fmt::format("; the table is at snapshot {}", result.snapshot_id)
                            : ""));
}

Properties ParseOptions(const std::vector<std::string>& pairs) {
  Properties options;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    options[std::string(Trim(pair.substr(0, equals)))] = pair.substr(equals + 1);
  }
  return options;
}

// Paimon reads a bare number as milliseconds, but whoever types 7 does not mean that.
int64_t ParseAge(const std::string& text, std::string_view flag) {
  if (ParseDouble(Trim(text)).value_or(0) != 0) {
    Fail(Errc::kInvalidArgument, "{} is '{}'; add a unit, as in '{} h'", flag, text, text);
  }
  return ParseMillis(text, flag);
}

PointInTime When(const Arguments& arguments) {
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

std::shared_ptr<FileSystem> Storage(const Arguments& arguments) {
  return FileSystemFor(arguments.table, ParseOptions(arguments.storage_options));
}

Table Open(const Arguments& arguments) {
  return {arguments.table, When(arguments), Storage(arguments)};
}

Table OpenLatest(const Arguments& arguments) {
  return {arguments.table, PointInTime(), Storage(arguments)};
}

std::optional<std::vector<std::string>> ChosenColumns(const Arguments& arguments) {
  if (arguments.columns.empty()) return std::nullopt;
  std::vector<std::string> names;
  for (const std::string& name : arguments.columns) names.emplace_back(Trim(name));
  return names;
}

std::optional<Where> GivenFilter(const Arguments& arguments) {
  return arguments.where ? std::optional(Where{*arguments.where}) : std::nullopt;
}

SearchRequest GivenSearch(const Arguments& arguments) {
  SearchRequest request = arguments.search;
  request.columns = ChosenColumns(arguments);
  request.where = GivenFilter(arguments);
  request.options = ParseOptions(arguments.options);
  return request;
}

ReadOptions Reading(const Invocation& call) {
  ReadOptions options(call.arguments.read_options);
  options.storage = ParseOptions(call.arguments.storage_options);
  options.report = call.report;
  for (const auto& [column, type] : ParseOptions(call.arguments.types)) {
    options.types[column] =
        WithErrorContext("--type", [&, &type = type] { return DataType::Parse(type); });
  }
  return options;
}

std::vector<Input> GivenFiles(const Invocation& call) {
  return FileInputs(call.arguments.files, Reading(call));
}

BatchSource GivenKeys(const Invocation& call, const Definition& definition) {
  if (call.arguments.keys.empty()) return ToBatches(GivenFiles(call), Supplies::kKeys);
  return ToBatches({TypedKeys(definition, call.arguments.keys)}, Supplies::kTypedKeys);
}

std::vector<float> ParseQuery(Invocation& call, std::string_view text) {
  std::vector<float> query;
  WithErrorContext("--query", [&] { ParseVector(text, Reading(call).decimal_mark, query); });
  return query;
}

Blob ReadWhole(const std::string& path) {
  return LocalFileSystem()->Open(ResolveLocalPath(path))->ReadAll();
}

std::shared_ptr<const Version> OpenSplits(Table& table, const std::vector<std::string>& paths) {
  std::vector<Blob> files;
  std::vector<std::string_view> splits;
  for (const std::string& path : paths) splits.push_back(files.emplace_back(ReadWhole(path)).bytes);
  return SplitOpener().Open(table.store(), table.CurrentDefinition(), splits);
}

}  // namespace

void ReportReading(Invocation& call) {
  for (const std::string& line : call.report->Lines()) Warn(call, line);
}

void RunOptions(Invocation& /*call*/) { Print(OptionReference()); }

void RunCreate(Invocation& call) {
  CreateRequest request = call.arguments.create;
  request.options = ParseOptions(call.arguments.options);
  request.index.options = ParseOptions(call.arguments.index_options);
  Report(call, "loaded",
         CreateTable(call.context, call.arguments.table, request, GivenFiles(call),
                     Storage(call.arguments))
             .load);
}

void RunUpsert(Invocation& call) {
  Table table = OpenLatest(call.arguments);
  const Supplies supplies =
      call.arguments.missing == "null" ? Supplies::kRowsWithGaps : Supplies::kWholeRows;
  const BatchSource rows = ToBatches(GivenFiles(call), supplies);
  const std::optional<Where> where = GivenFilter(call.arguments);
  Report(call, "upserted",
         where ? ReplaceWhere(call.context, {table, call.arguments.commit_id}, rows, *where)
               : Upsert(call.context, {table, call.arguments.commit_id}, rows));
}

void RunUpdate(Invocation& call) {
  Table table = OpenLatest(call.arguments);
  Report(call, "updated",
         Update(call.context, {table, call.arguments.commit_id},
                ToBatches(GivenFiles(call), Supplies::kSomeColumns)));
}

void RunDelete(Invocation& call) {
  Table table = OpenLatest(call.arguments);
  const std::optional<Where> where = GivenFilter(call.arguments);
  Report(call, "deleted",
         where ? DeleteWhere(call.context, {table, call.arguments.commit_id}, *where)
               : Delete(call.context, {table, call.arguments.commit_id},
                        GivenKeys(call, *table.Current()->definition)));
}

void RunSearch(Invocation& call) {
  const Arguments& arguments = call.arguments;
  Table table = Open(arguments);
  const bool whole = arguments.splits.empty();
  const auto version = whole ? table.Current() : OpenSplits(table, arguments.splits);
  const Definition& definition = *version->definition;
  SearchRequest request = GivenSearch(arguments);
  request.number_queries = !arguments.files.empty();

  const std::vector<float> values = arguments.query
                                        ? ParseQuery(call, *arguments.query)
                                        : ReadQueries(call.context, definition, GivenFiles(call));
  const size_t dim = arguments.query ? values.size() : SearchedDimension(definition);
  const Queries queries =
      arguments.keys.empty()
          ? Queries(Matrix{values.data(), arguments.query ? 1 : values.size() / dim, dim})
          : Queries(GivenKeys(call, definition));
  Explanation explanation;
  Explanation* const wanted = arguments.explain ? &explanation : nullptr;
  const SearchResult result = whole ? Search(call.context, table, queries, request, wanted)
                                    : Search(call.context, *version, queries, request, wanted);
  Warn(call, result.warning);
  if (!arguments.explain) return WriteRows(arguments.output, *result.hits);
  if (!arguments.output.path.empty()) WriteRows(arguments.output, *result.hits);
  Print(arguments.output.format.starts_with("json") ? ToJson(explanation) + "\n"
                                                    : ToText(explanation));
}

void RunPlan(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const auto version = Open(arguments).Current();
  const std::vector<std::string> splits = PlanSplits(*version, GivenFilter(arguments));
  const auto files = LocalFileSystem();
  const std::string folder = ResolveLocalPath(arguments.output.path);
  // Splits that an earlier plan left there would be taken for part of this one.
  Require(files->List(folder).empty(), "{} is not empty; name a new folder", arguments.output.path);
  files->Overwrite(folder + "/schema.json", version->definition->schema.Encode());
  for (size_t i = 0; i < splits.size(); ++i) {
    files->Overwrite(fmt::format("{}/{:05}.pkvsplit", folder, i), splits[i]);
  }
  Say(call, fmt::format("wrote {} of snapshot {}, and schema.json, to {}",
                        Count(std::ssize(splits), "split"), version->snapshot_id(),
                        arguments.output.path));
}

void RunSplit(Invocation& call) {
  const std::string& path = call.arguments.name;
  Print(WithErrorContext(path, [&] { return SplitToJson(ReadWhole(path).bytes); }) + "\n");
}

void RunJoin(Invocation& call) {
  const Arguments& arguments = call.arguments;
  JoinRequest request = arguments.join;
  request.search = GivenSearch(arguments);
  request.keep_unmatched = arguments.how == "left";
  for (const auto& pair : ParseOptions(arguments.match)) request.match.emplace_back(pair);
  JoinReader reader(call.context, Open(arguments).Current(), request, GivenFiles(call));
  WriteRows(arguments.output, reader.schema(), [&] {
    auto batch = reader.Next(call.context);
    if (arguments.output.path.empty()) call.progress.Erase();
    return batch;
  });
}

void RunDuplicates(Invocation& call) {
  const auto version = Open(call.arguments).Current();
  const auto pairs = FindDuplicates(call.context, *version, GivenSearch(call.arguments));
  call.progress.Erase();
  WriteRows(call.arguments.output, *pairs);
}

void RunRecall(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const auto version = Open(arguments).Current();
  const Definition& definition = *version->definition;
  const std::vector<float> values = ReadQueries(call.context, definition, GivenFiles(call));
  const size_t dim = SearchedDimension(definition);
  const auto queries = arguments.files.empty()
                           ? std::nullopt
                           : std::optional(Matrix{values.data(), values.size() / dim, dim});
  const SearchRequest request = GivenSearch(arguments);
  if (!arguments.plot) {
    return Say(call,
               fmt::format("{:.4f}", MeasureRecall(call.context, *version, queries, request)));
  }
  const std::vector<RecallPoint> curve = RecallCurve(call.context, *version, queries, request);
  call.progress.Erase();
  Print(Plot(curve, TerminalWidth(fileno(stdout)).value_or(80)));
}

void RunScan(Invocation& call) {
  Table table = Open(call.arguments);
  const auto version = table.Current();
  Scanner scanner(version, version->definition->Select(ChosenColumns(call.arguments)),
                  GivenFilter(call.arguments));
  int64_t left = call.arguments.limit.value_or(std::numeric_limits<int64_t>::max());
  if (!call.arguments.output.path.empty()) call.context.BeginStage("scanning");
  WriteRows(call.arguments.output, scanner.schema(), [&] {
    auto batch = left > 0 ? scanner.Next(call.context) : nullptr;
    if (!batch) return batch;
    batch = batch->Slice(0, left);
    left -= batch->num_rows();
    call.context.Advance(batch->num_rows());
    return batch;
  });
}

void RunGet(Invocation& call) {
  const auto version = Open(call.arguments).Current();
  WriteRows(call.arguments.output,
            *GetRows(call.context, *version, GivenKeys(call, *version->definition),
                     ChosenColumns(call.arguments)));
}

void RunInfo(Invocation& call) {
  const TableInfo info = Describe(call.context, *Open(call.arguments).Current());
  Print(call.arguments.output.format.starts_with("json") ? ToJson(info) + "\n" : Summary(info));
}

void RunHistory(Invocation& call) {
  WriteRows(call.arguments.output, *History(call.context, *Open(call.arguments).Current()));
}

void RunWarm(Invocation& call) {
  const auto version = Open(call.arguments).Current();
  Require(!version->store->remote() || !GetDiskCache().folder.empty(),
          "what is warmed would end with this process; add --cache-dir");
  Warm(call.context, *version);
  Say(call, fmt::format("warmed snapshot {}", version->snapshot_id()));
}

void RunVerify(Invocation& call) {
  const Verification result = Verify(call.context, *Open(call.arguments).Current());
  for (const std::string& problem : result.problems) Say(call, "problem: " + problem);
  for (const std::string& note : result.notes) Say(call, "note: " + note);
  if (!result.problems.empty()) {
    Fail(Errc::kCorrupt, "the table has {}", Count(std::ssize(result.problems), "problem"));
  }
  Say(call, fmt::format("ok: {}, {}, {}", Count(result.snapshots, "snapshot"),
                        Count(result.files, "file"), Count(result.rows, "row")));
}

void RunIndex(Invocation& call) {
  Table table = OpenLatest(call.arguments);
  IndexRequest request = call.arguments.create.index;
  if (call.arguments.remove) {
    Warn(call, DropIndex(call.context, table, request.column).warning);
    return Say(call, "dropped the index");
  }
  request.options = ParseOptions(call.arguments.index_options);
  WriteResult result = AddIndex(call.context, table, request, call.arguments.replace);
  result.rows = Describe(call.context, *table.Current()).indexed_rows;
  Report(call, "indexed", result);
}

void RunCompact(Invocation& call) {
  Table table = OpenLatest(call.arguments);
  Report(call, "compacted", Compact(call.context, table, call.arguments.full));
}

void RunMaintain(Invocation& call) {
  Table table = OpenLatest(call.arguments);
  const auto describe = [](const Maintenance& round) {
    const std::string summary = round.Summary();
    return fmt::format("{}; the table is at snapshot {}",
                       summary.empty() ? "nothing to do" : summary, round.snapshot_id);
  };
  if (!call.arguments.follow) {
    const Maintenance round = Maintain(call.context, table);
    Warn(call, round.upkeep.warning);
    return Say(call, describe(round));
  }
  std::string last_warning;
  MaintainContinuously(call.context, table, [&](const Maintenance& round) {
    const std::string now = TimePattern("yyyy-MM-dd'T'HH:mm:ss.SSS'Z'").Format(NowMillis());
    const std::string& warning = round.upkeep.warning;
    // A failure that lasts is logged once.
    if (std::exchange(last_warning, warning) != warning && !warning.empty()) {
      Warn(call, now + " " + warning);
    }
    if (!round.Summary().empty()) Say(call, now + " " + describe(round));
    std::fflush(stdout);
  });
}

void RunClaim(Invocation& call) {
  Table table = OpenLatest(call.arguments);
  const WriteResult result = Claim(call.context, table);
  Warn(call, result.warning);
  Say(call, fmt::format("lakevec owns the table, which is at snapshot {}", result.snapshot_id));
}

void RunRelease(Invocation& call) {
  Table table = OpenLatest(call.arguments);
  Warn(call, Release(call.context, table, call.arguments.keep_index).warning);
  Say(call, "other engines compact the table once their jobs are restarted");
}

void RunExpire(Invocation& call) {
  const Arguments& arguments = call.arguments;
  Table table = OpenLatest(arguments);
  ExpireRequest request{arguments.retain_last};
  if (arguments.older_than) {
    request.older_than_millis = ParseAge(*arguments.older_than, "--older-than");
  }
  if (arguments.orphans_older_than) {
    request.orphan_age_millis = ParseAge(*arguments.orphans_older_than, "--orphans-older-than");
  }
  const ExpireResult result = Expire(call.context, table, request);
  Say(call, fmt::format("expired {}; removed {}, {} of them orphaned",
                        Count(result.snapshots, "snapshot"), Count(result.files, "file"),
                        result.orphans));
}

void RunTag(Invocation& call) {
  const Arguments& arguments = call.arguments;
  Table table = OpenLatest(arguments);
  if (arguments.remove) {
    DeleteTag(call.context, table, arguments.name);
    Say(call, fmt::format("deleted the tag '{}'", arguments.name));
  } else {
    Say(call, fmt::format("tagged snapshot {} as '{}'",
                          CreateTag(call.context, table, arguments.name, arguments.at.snapshot),
                          arguments.name));
  }
}

void RunRestore(Invocation& call) {
  Table table = OpenLatest(call.arguments);
  Report(call, "restored",
         Restore(call.context, {table, call.arguments.commit_id}, When(call.arguments)));
}

void RunAlter(Invocation& call) {
  const Arguments& arguments = call.arguments;
  Table table = OpenLatest(arguments);
  if (arguments.drop_column) {
    DropColumn(call.context, table, *arguments.drop_column);
  } else if (!arguments.rename_column.empty()) {
    RenameColumn(call.context, table, arguments.rename_column[0], arguments.rename_column[1]);
  } else if (arguments.add_column.empty()) {
    SetOptions(call.context, table, ParseOptions(arguments.options), arguments.reset);
  } else {
    AddColumn(call.context, table, arguments.add_column[0],
              DataType::Parse(arguments.add_column[1]));
  }
  Say(call, fmt::format("the table is at schema {}", table.Current()->definition->schema.id));
}

}  // namespace lakevec::cli
