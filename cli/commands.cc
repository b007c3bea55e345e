#include "commands.h"

#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>

#include "lakevec/engine/reports.h"
#include "lakevec/engine/settings.h"
#include "reports.h"

namespace lakevec::cli {
namespace {

// `detail` follows the number of rows.
void Report(Invocation& call, std::string_view verb, const engine::Written& written,
            std::string_view detail = "") {
  Say(call, fmt::format("{} {}{}{}", verb, Count(written.rows, "row"), detail,
                        written.snapshot_id > 0
                            ? fmt::format("; the table is at snapshot {}", written.snapshot_id)
                            : ""));
}

// A table whose latest snapshot is damaged opens only at the state that is to be restored.
Dataset OpenToRestore(Invocation& call) try {
  return OpenLatest(call);
} catch (const Error& error) {
  if (error.code() != Errc::kNotFound && error.code() != Errc::kCorrupt) throw;
  return OpenAtGivenTime(call);
}

// Paimon reads a bare number as milliseconds, but whoever types 7 does not mean that.
int64_t ParseAge(const std::string& text, std::string_view flag) {
  if (ParseDouble(Trim(text)).value_or(0) != 0) {
    Fail(Errc::kInvalidArgument, "{} is '{}'; add a unit, as in '{} h'", flag, text, text);
  }
  return ParseMillis(text, flag);
}

engine::OpenedCatalog RequiredCatalog(Invocation& call) {
  Require(call.arguments.catalog.has_value(), "name a warehouse or a REST server with --catalog");
  return GivenCatalog(call).value();
}

}  // namespace

void RunOptions(Invocation& /*call*/) { Print(engine::OptionReference()); }

void RunDatabases(Invocation& call) {
  for (const std::string& name : Take(call, RequiredCatalog(call).Databases(call.context))) {
    Say(call, name);
  }
}

void RunTables(Invocation& call) {
  const engine::OpenedCatalog catalog = RequiredCatalog(call);
  for (const std::string& name : Take(call, catalog.Tables(call.context, call.arguments.name))) {
    Say(call, name);
  }
}

void RunCreate(Invocation& call) {
  CreateRequest request = call.arguments.create;
  request.options = ParseOptions(call.arguments.options);
  request.index.options = ParseOptions(call.arguments.index_options);
  const engine::CreatedDataset created =
      Take(call, Dataset::Create(call.context, GivenPlace(call), request, GivenFiles(call)));
  Report(call, "loaded", created.load);
}

void RunUpsert(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const engine::UpsertRequest request{GivenFiles(call), arguments.commit_id,
                                      arguments.missing == "null", GivenFilter(arguments)};
  const engine::Written written = Take(call, OpenLatest(call).Upsert(call.context, request));
  const std::string deleted =
      written.deleted > 0 ? fmt::format(", {} deleted", written.deleted) : "";
  Report(call, "upserted", written,
         fmt::format(" ({} inserted, {} replaced{})", written.inserted, written.replaced, deleted));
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

void RunScan(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const engine::ScanRequest request{ChosenColumns(arguments), GivenFilter(arguments),
                                    arguments.limit};
  ShowStream(call, OpenAtGivenTime(call).Scan(call.context, request), "scanning");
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

void RunSnapshots(Invocation& call) { Show(call, OpenLatest(call).Snapshots(call.context)); }

void RunTags(Invocation& call) { Show(call, OpenLatest(call).Tags(call.context)); }

void RunChanges(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const engine::ChangesRequest request{
      ParseState(arguments.since), arguments.until ? ParseState(*arguments.until) : PointInTime(),
      ChosenColumns(arguments)};
  ShowStream(call, OpenLatest(call).Changes(call.context, request), "comparing");
}

void RunCopy(Invocation& call) {
  const Arguments& arguments = call.arguments;
  engine::CopyRequest request{
      .destination = {arguments.name, ParseOptions(arguments.storage_options)},
      .changes = arguments.copy};
  request.changes.index.options = ParseOptions(arguments.index_options);
  request.changes.options = ParseOptions(arguments.options);
  const engine::CreatedDataset copy =
      Take(call, OpenAtGivenTime(call).CopyTo(call.context, request));
  Say(call, fmt::format("copied {} to {}", Count(copy.load.rows, "row"), arguments.name));
}

void RunWarm(Invocation& call) {
  const Dataset table = OpenAtGivenTime(call);
  Require(!table.is_remote() || !engine::Configure().cache_folder.empty(),
          "what is warmed would end with this process; add --cache-dir");
  Say(call, fmt::format("warmed snapshot {}", Take(call, table.Warm(call.context))));
}

void RunVerify(Invocation& call) {
  const Verification result = Take(call, OpenAtGivenTime(call).Verify(call.context));
  call.progress.Erase();
  Print(call.arguments.output.format.starts_with("json") ? engine::VerificationToJson(result) + "\n"
                                                         : Summary(result));
  if (!result.problems.empty()) {
    Fail(Errc::kCorrupt, "the table has {}", Count(std::ssize(result.problems), "problem"));
  }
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

void RunTextIndex(Invocation& call) {
  const Dataset table = OpenLatest(call);
  const TextIndexRequest request{call.arguments.text.columns, call.arguments.language,
                                 call.arguments.replace};
  if (call.arguments.remove) {
    for (const std::string& column : request.columns)
      Take(call, table.DropIndex(call.context, column));
    return Say(call, "dropped the index");
  }
  engine::Written written = Take(call, table.AddTextIndex(call.context, request));
  written.rows = Take(call, table.Count(call.context, std::nullopt));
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
  ExpireRequest request{.retain_last = arguments.retain_last, .dry_run = arguments.dry_run};
  if (arguments.older_than) {
    request.older_than_millis = ParseAge(*arguments.older_than, "--older-than");
  }
  if (arguments.orphans_older_than) {
    request.orphan_age_millis = ParseAge(*arguments.orphans_older_than, "--orphans-older-than");
  }
  const ExpireResult result = Take(call, OpenLatest(call).Expire(call.context, request));
  const bool dry = request.dry_run;
  Say(call, fmt::format("{} {}; {} {}, {} of them orphaned; {} {}",
                        dry ? "would expire" : "expired", Count(result.snapshots, "snapshot"),
                        dry ? "would remove" : "removed", Count(result.files, "file"),
                        result.orphans, dry ? "would free" : "freed", FormatBytes(result.bytes)));
  if (result.binding_minimum && !request.retain_last) {
    Say(call, fmt::format("the newest {} snapshots stay however old they are "
                          "(snapshot.num-retained.min); to keep fewer, give --retain-last",
                          *result.binding_minimum));
  }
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
  Report(call, "restored", Take(call, OpenToRestore(call).Restore(call.context, request)));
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
