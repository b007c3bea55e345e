#include "commands.h"

#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/value_parsing.h>

#include <algorithm>
#include <cstdio>

#include "lakevec/engine/settings.h"
#include "reports.h"

namespace lakevec::cli {
namespace {

using engine::Data;
using engine::Dataset;

void Warn(Invocation& call, const std::string& warning) {
  call.progress.Erase();
  std::fputs(fmt::format("lakevec: warning: {}\n", Printable(warning)).c_str(), stderr);
}

// Prints the result's warnings, and returns its value.
template <typename T>
T Take(Invocation& call, engine::Result<T>&& result) {
  for (const std::string& warning : result.warnings) Warn(call, warning);
  return std::move(result.value);
}

void Say(Invocation& call, const std::string& line) {
  call.progress.Erase();
  Print(Printable(line) + "\n");
}

void Report(Invocation& call, std::string_view verb, const engine::Written& written) {
  Say(call, fmt::format("{} {}{}", verb, Count(written.rows, "row"),
                        written.snapshot_id > 0
                            ? fmt::format("; the table is at snapshot {}", written.snapshot_id)
                            : ""));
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

// Paimon reads a bare number as milliseconds, but whoever types 7 does not mean that.
int64_t ParseAge(const std::string& text, std::string_view flag) {
  if (ParseDouble(Trim(text)).value_or(0) != 0) {
    Fail(Errc::kInvalidArgument, "{} is '{}'; add a unit, as in '{} h'", flag, text, text);
  }
  return ParseMillis(text, flag);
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

engine::Place GivenPlace(const Arguments& arguments) {
  return {arguments.table, ParseOptions(arguments.storage_options), nullptr, arguments.index_dir};
}

Dataset OpenAtGivenTime(Invocation& call) {
  return Take(call, Dataset::Open(call.context,
                                  {GivenPlace(call.arguments), GivenPointInTime(call.arguments)}));
}

Dataset OpenLatest(Invocation& call) {
  return Take(call, Dataset::Open(call.context, {GivenPlace(call.arguments)}));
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

SearchRequest GivenSearch(const Arguments& arguments) {
  SearchRequest request = arguments.search;
  request.columns = ChosenColumns(arguments);
  request.where = GivenFilter(arguments);
  request.options = ParseOptions(arguments.options);
  return request;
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

Blob ReadWhole(const std::string& path) {
  return LocalFileSystem()->Open(ResolveLocalPath(path))->ReadAll();
}

engine::OpenSplits GivenSplits(Invocation& call, const Dataset& table) {
  std::vector<Blob> files;
  std::vector<std::string_view> splits;
  for (const std::string& path : call.arguments.splits) {
    splits.push_back(files.emplace_back(ReadWhole(path)).bytes);
  }
  return Take(call, table.MakeWorker(call.context)).Open(splits);
}

}  // namespace

void RunOptions(Invocation& /*call*/) { Print(engine::OptionReference()); }

void RunCreate(Invocation& call) {
  CreateRequest request = call.arguments.create;
  request.options = ParseOptions(call.arguments.options);
  request.index.options = ParseOptions(call.arguments.index_options);
  const engine::CreatedDataset created = Take(
      call, Dataset::Create(call.context, GivenPlace(call.arguments), request, GivenFiles(call)));
  Report(call, "loaded", created.load);
}

void RunUpsert(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const engine::UpsertRequest request{GivenFiles(call), arguments.commit_id,
                                      arguments.missing == "null", GivenFilter(arguments)};
  Report(call, "upserted", Take(call, OpenLatest(call).Upsert(call.context, request)));
}

void RunUpdate(Invocation& call) {
  const Arguments& arguments = call.arguments;
  if (arguments.set.empty()) {
    Require(!GivenFilter(arguments), "--where needs --set");
    const engine::UpdateRequest request{GivenFiles(call), arguments.commit_id};
    return Report(call, "updated", Take(call, OpenLatest(call).Update(call.context, request)));
  }
  engine::UpdateWhereRequest request{
      {}, WithParams(arguments, arguments.where.value_or("TRUE")), arguments.commit_id};
  for (const std::string& pair : arguments.set) {
    const size_t equals = pair.find('=');
    request.set.push_back({std::string(Trim(pair.substr(0, equals))), pair.substr(equals + 1)});
  }
  Report(call, "updated", Take(call, OpenLatest(call).UpdateWhere(call.context, request)));
}

void RunDelete(Invocation& call) {
  engine::DeleteRequest request{GivenKeys(call), call.arguments.commit_id};
  if (const std::optional<Where> where = GivenFilter(call.arguments)) request.rows = *where;
  Report(call, "deleted", Take(call, OpenLatest(call).Delete(call.context, request)));
}

void RunSearch(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const Dataset table = OpenAtGivenTime(call);
  SearchRequest request = GivenSearch(arguments);
  request.number_queries = !arguments.files.empty();
  if (!arguments.excluded_keys.empty()) {
    request.exclude =
        Take(call, table.ReadExclusions(call.context, {Data::KeysAsText(arguments.excluded_keys)}));
  }

  engine::QueryVectors vectors;
  engine::QuerySource queries;
  if (arguments.query) {
    WithErrorContext("--query", [&] {
      ParseVector(*arguments.query, GivenReadOptions(call).decimal_mark, vectors.values);
    });
    queries = Matrix{vectors.values.data(), 1, vectors.values.size()};
  } else if (!arguments.keys.empty()) {
    queries = GivenKeys(call);
  } else {
    vectors = Take(call, table.ReadQueries(call.context, GivenFiles(call), request));
    queries = vectors.matrix();
  }

  Explanation explanation;
  Explanation* const wanted = arguments.explain ? &explanation : nullptr;
  const auto hits =
      Take(call, arguments.splits.empty()
                     ? table.Search(call.context, queries, request, wanted)
                     : GivenSplits(call, table).Search(call.context, queries, request, wanted));
  call.progress.Erase();
  if (!arguments.explain || !arguments.output.path.empty()) WriteRows(arguments.output, *hits);
  if (!arguments.explain) return;
  Print(arguments.output.format.starts_with("json") ? ToJson(explanation) + "\n"
                                                    : ToText(explanation));
}

void RunPlan(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const engine::SplitPlan plan = Take(
      call,
      OpenAtGivenTime(call).Plan(call.context, {GivenFilter(arguments), arguments.search.vector}));
  const auto files = LocalFileSystem();
  const std::string folder = ResolveLocalPath(arguments.output.path);
  // Splits that an earlier plan left there would be taken for part of this one.
  Require(files->List(folder).empty(), "{} is not empty; name a new folder", arguments.output.path);
  files->Overwrite(folder + "/schema.json", plan.schema_json);
  for (size_t i = 0; i < plan.splits.size(); ++i) {
    const char* form = plan.splits[i].starts_with(SegmentSplit::kMagic) ? "segsplit" : "pkvsplit";
    files->Overwrite(fmt::format("{}/{:05}.{}", folder, i, form), plan.splits[i]);
  }
  Say(call, fmt::format("wrote {} of snapshot {}, and schema.json, to {}",
                        Count(std::ssize(plan.splits), "split"), plan.snapshot_id,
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
  const engine::RowStream rows =
      Take(call, OpenAtGivenTime(call).Join(call.context, GivenFiles(call), request));
  WriteRows(arguments.output, rows.schema, [&] {
    auto batch = Take(call, rows.next(call.context));
    if (arguments.output.path.empty()) call.progress.Erase();
    return batch;
  });
}

void RunDuplicates(Invocation& call) {
  Show(call, OpenAtGivenTime(call).Duplicates(call.context, GivenSearch(call.arguments)));
}

void RunRecall(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const Dataset table = OpenAtGivenTime(call);
  const SearchRequest request = GivenSearch(arguments);
  const engine::QueryVectors vectors =
      Take(call, table.ReadQueries(call.context, GivenFiles(call), request));
  const auto queries = arguments.files.empty() ? std::nullopt : std::optional(vectors.matrix());
  if (!arguments.plot) {
    return Say(call,
               fmt::format("{:.4f}", Take(call, table.Recall(call.context, queries, request))));
  }
  const auto curve = Take(call, table.RecallCurve(call.context, queries, request));
  call.progress.Erase();
  Print(Plot(curve, TerminalWidth(fileno(stdout)).value_or(80)));
}

void RunScan(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const engine::ScanRequest request{ChosenColumns(arguments), GivenFilter(arguments),
                                    arguments.limit};
  const engine::RowStream rows = Take(call, OpenAtGivenTime(call).Scan(call.context, request));
  if (!arguments.output.path.empty()) call.context.BeginStage("scanning");
  WriteRows(arguments.output, rows.schema, [&] {
    auto batch = Take(call, rows.next(call.context));
    if (batch) call.context.Advance(batch->num_rows());
    return batch;
  });
}

void RunCount(Invocation& call) {
  Say(call, std::to_string(Take(
                call, OpenAtGivenTime(call).Count(call.context, GivenFilter(call.arguments)))));
}

void RunGet(Invocation& call) {
  Show(call,
       OpenAtGivenTime(call).Get(call.context, {GivenKeys(call), ChosenColumns(call.arguments)}));
}

void RunInfo(Invocation& call) {
  const TableInfo info = Take(call, OpenAtGivenTime(call).Info(call.context));
  Print(call.arguments.output.format.starts_with("json") ? ToJson(info) + "\n" : Summary(info));
}

void RunHistory(Invocation& call) { Show(call, OpenAtGivenTime(call).History(call.context)); }

void RunWarm(Invocation& call) {
  const Dataset table = OpenAtGivenTime(call);
  Require(!table.is_remote() || !engine::Configure().cache_folder.empty(),
          "what is warmed would end with this process; add --cache-dir");
  Say(call, fmt::format("warmed snapshot {}", Take(call, table.Warm(call.context))));
}

void RunVerify(Invocation& call) {
  const Verification result = Take(call, OpenAtGivenTime(call).Verify(call.context));
  for (const std::string& problem : result.problems) Say(call, "problem: " + problem);
  for (const std::string& note : result.notes) Say(call, "note: " + note);
  if (!result.problems.empty()) {
    Fail(Errc::kCorrupt, "the table has {}", Count(std::ssize(result.problems), "problem"));
  }
  Say(call, fmt::format("ok: {}, {}, {}", Count(result.snapshots, "snapshot"),
                        Count(result.files, "file"), Count(result.rows, "row")));
}

void RunIndex(Invocation& call) {
  const Dataset table = OpenLatest(call);
  IndexRequest index = call.arguments.create.index;
  if (call.arguments.remove) {
    Take(call, table.DropIndex(call.context, index.column));
    return Say(call, "dropped the index");
  }
  index.options = ParseOptions(call.arguments.index_options);
  engine::Written written = Take(
      call, table.AddIndex(call.context, {index, call.arguments.replace, call.arguments.side}));
  const TableInfo info = Take(call, table.Info(call.context));
  const auto side = std::ranges::find(info.side_indexes, index.column, &SideIndexInfo::column);
  written.rows = side == info.side_indexes.end() ? info.indexed_rows : side->indexed_rows;
  Report(call, "indexed", written);
}

void RunCompact(Invocation& call) {
  Report(call, "compacted",
         Take(call, OpenLatest(call).Compact(call.context, {call.arguments.full})));
}

void RunMaintain(Invocation& call) {
  const Dataset table = OpenLatest(call);
  const auto describe = [](const Maintenance& round) {
    const std::string summary = round.Summary();
    return fmt::format("{}; the table is at snapshot {}",
                       summary.empty() ? "nothing to do" : summary, round.snapshot_id);
  };
  if (!call.arguments.follow) return Say(call, describe(Take(call, table.Maintain(call.context))));
  std::vector<std::string> last_warnings;
  table.MaintainContinuously(call.context, [&](const engine::Result<Maintenance>& round) {
    const std::string now = TimePattern("yyyy-MM-dd'T'HH:mm:ss.SSS'Z' ").Format(NowMillis());
    // A failure that lasts is logged once.
    if (std::exchange(last_warnings, round.warnings) != round.warnings) {
      for (const std::string& warning : round.warnings) Warn(call, now + warning);
    }
    if (!round.value.Summary().empty()) Say(call, now + describe(round.value));
  });
}

void RunClaim(Invocation& call) {
  Say(call, fmt::format("lakevec owns the table, which is at snapshot {}",
                        Take(call, OpenLatest(call).Claim(call.context)).snapshot_id));
}

void RunRelease(Invocation& call) {
  Take(call, OpenLatest(call).Release(call.context, {call.arguments.keep_index}));
  Say(call, "other engines compact the table once their jobs are restarted");
}

void RunExpire(Invocation& call) {
  const Arguments& arguments = call.arguments;
  ExpireRequest request{arguments.retain_last};
  if (arguments.older_than) {
    request.older_than_millis = ParseAge(*arguments.older_than, "--older-than");
  }
  if (arguments.orphans_older_than) {
    request.orphan_age_millis = ParseAge(*arguments.orphans_older_than, "--orphans-older-than");
  }
  const ExpireResult result = Take(call, OpenLatest(call).Expire(call.context, request));
  Say(call, fmt::format("expired {}; removed {}, {} of them orphaned",
                        Count(result.snapshots, "snapshot"), Count(result.files, "file"),
                        result.orphans));
}

void RunTag(Invocation& call) {
  const std::string& name = call.arguments.name;
  const Dataset table = OpenLatest(call);
  if (call.arguments.remove) {
    Take(call, table.DeleteTag(call.context, name));
    return Say(call, fmt::format("deleted the tag '{}'", name));
  }
  const int64_t id = Take(call, table.CreateTag(call.context, {name, call.arguments.at.snapshot}));
  Say(call, fmt::format("tagged snapshot {} as '{}'", id, name));
}

void RunRestore(Invocation& call) {
  const engine::RestoreRequest request{GivenPointInTime(call.arguments), call.arguments.commit_id};
  Report(call, "restored", Take(call, OpenLatest(call).Restore(call.context, request)));
}

void RunAlter(Invocation& call) {
  namespace alter = engine::alter;
  const Arguments& arguments = call.arguments;
  engine::AlterRequest request =
      alter::SetOptions{ParseOptions(arguments.options), arguments.reset};
  if (arguments.drop_column) {
    request = alter::DropColumn{*arguments.drop_column};
  } else if (!arguments.rename_column.empty()) {
    request = alter::RenameColumn{arguments.rename_column[0], arguments.rename_column[1]};
  } else if (!arguments.add_column.empty()) {
    request = alter::AddColumn{arguments.add_column[0], DataType::Parse(arguments.add_column[1])};
  }
  Say(call, fmt::format("the table is at schema {}",
                        Take(call, OpenLatest(call).Alter(call.context, request))));
}

}  // namespace lakevec::cli
