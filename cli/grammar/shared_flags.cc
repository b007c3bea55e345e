// The flags that several commands take.
#include "grammar/grammar.h"

namespace lakevec::cli {

CLI::App& Grammar::BareCommand(const std::string& name, const Run& run, const std::string& summary,
                               const std::string& example) {
  runs_[name] = run;
  return *app_.add_subcommand(name, summary)
              ->group(section_)
              ->footer("Example:\n  lakevec " + name + " " + example);
}

CLI::App& Grammar::Command(const std::string& name, const Run& run, const std::string& summary,
                           const std::string& example) {
  CLI::App& command = BareCommand(name, run, summary, example);
  command
      .add_option("TABLE", arguments_.table,
                  "The table's folder, s3://bucket/folder, or with --catalog database.table")
      ->required();
  return command;
}

CLI::App& Grammar::Write(const std::string& name, const Run& run, const std::string& summary,
                         const std::string& example) {
  CLI::App& command = Command(name, run, summary, example);
  command
      .add_option("--commit-id", arguments_.commit_id,
                  "A name for this write, so that repeating it has no further effect")
      ->type_name("ID");
  return command;
}

CLI::App& Grammar::OneOf(CLI::App& command, const std::string& title) {
  return *command.add_option_group(title)->require_option(1);
}

void Grammar::ColumnList(CLI::App& command, const std::string& flag,
                         std::vector<std::string>& names, const std::string& help) {
  Repeatable(command, flag, names, help)->type_name("COLUMN,...")->delimiter(',');
}

void Grammar::Pairs(CLI::App& command, const std::string& flags, std::vector<std::string>& values,
                    const std::string& help) {
  Repeatable(command, flags, values, help)
      ->type_name("KEY=VALUE")
      ->check([](const std::string& pair) {
        return pair.find('=') == std::string::npos ? "expected key=value, but found '" + pair + "'"
                                                   : "";
      });
}

CLI::Option* Grammar::SecretPairs(const std::string& flag, std::vector<std::string>& values,
                                  const std::string& help) {
  return Repeatable(app_, flag, values, help)
      ->type_name("KEY=VALUE")
      ->check([](const std::string& pair) {
        return pair.find('=') == std::string::npos ? "expected key=value" : "";
      });
}

void Grammar::Reading(CLI::App& command, bool may_skip) {
  for (const OptionInfo& option : ReadOptionTable()) {
    const std::string key(option.key);
    if (key == "on_bad_rows" && !may_skip) continue;
    std::string flag = "--" + key;
    std::ranges::replace(flag, '_', '-');
    const auto store = [this, key](const std::string& value) {
      arguments_.read_options[key] = value;
    };
    command.add_option_function<std::string>(flag, store, std::string(option.meaning))
        ->type_name("VALUE")
        ->group("Reading files");
  }
}

CLI::Option* Grammar::FileNames(CLI::App& command) {
  return command.add_option(
      "FILE", arguments_.files,
      "Parquet, Arrow, CSV, JSON, .npy or .fvecs; folders, patterns, or - for standard input");
}

void Grammar::Files(CLI::App& command) {
  FileNames(command)->required();
  Reading(command, /*may_skip=*/true);
}

CLI::App& Grammar::Keys(CLI::App& command) {
  CLI::App& keys = OneOf(command, "Keys");
  keys.add_option("--key", arguments_.keys,
                  "Keys; the parts of a compound key are separated by commas")
      ->type_name("KEY");
  keys.add_option("--keys", arguments_.files, "Files with the key columns")->type_name("FILE");
  Reading(command, /*may_skip=*/false);
  return keys;
}

void Grammar::Params(CLI::App& command) {
  Repeatable(command, "--param", arguments_.params,
             "The value of the next ? in the SQL; it is never read as SQL")
      ->type_name("VALUE");
}

void Grammar::FilterText(CLI::App& command) {
  command
      .add_option("--where", arguments_.where, "A filter, such as \"price < 10 AND market = 'de'\"")
      ->type_name("SQL");
}

void Grammar::Where(CLI::App& command) {
  FilterText(command);
  Params(command);
}

void Grammar::Index(CLI::App& command) {
  IndexRequest& index = arguments_.create.index;
  command.add_option("--vector", index.column, "The vector column, if there is a choice")
      ->type_name("COLUMN");
  command.add_option("--metric", index.metric, "cosine (the default), l2 or inner_product")
      ->type_name("METRIC");
  command
      .add_option("--index", index.type,
                  "ivf-sq (the default), ivf-flat, ivf-pq, ivf-rq, diskann or none")
      ->type_name("TYPE");
  Pairs(command, "--index-option", arguments_.index_options, "Such as nlist=1024");
}

void Grammar::PointInTime(CLI::App& command, bool required) {
  CLI::App& when = *command.add_option_group("Point in time")->require_option(required ? 1 : 0, 1);
  when.add_option("--snapshot", arguments_.at.snapshot, "A snapshot's id")->type_name("ID");
  when.add_option("--tag", arguments_.at.tag, "A tag's name")->type_name("NAME");
  when.add_option("--as-of", arguments_.as_of, "A time, such as 2026-01-31T12:00:00Z")
      ->type_name("TIME");
}

void Grammar::Output(CLI::App& command) {
  command
      .add_option("--format", arguments_.output.format,
                  "By default a readable table, or as the output's name implies")
      ->check(CLI::IsMember(
          {"table", "csv", "tsv", "spreadsheet", "json", "jsonl", "parquet", "arrow"}));
  command.add_option("--output", arguments_.output.path, "Write to this file")->type_name("FILE");
}

void Grammar::ReportFormat(CLI::App& command) {
  command.add_option("--format", arguments_.output.format, "json for scripts")
      ->check(CLI::IsMember({"table", "json", "jsonl"}));
}

void Grammar::Rows(CLI::App& command) {
  ColumnList(command, "--columns", arguments_.columns, "The columns to return");
  Output(command);
  PointInTime(command);
}

void Grammar::VectorColumn(CLI::App& command) {
  command
      .add_option("--vector", arguments_.search.vector, "The vector column, if there is a choice")
      ->type_name("COLUMN");
}

void Grammar::SearchEffort(CLI::App& command) {
  SearchRequest& request = arguments_.search;
  command
      .add_option("--metric", request.metric,
                  "cosine, l2 or inner_product, for a column without an index")
      ->type_name("METRIC");
  CLI::App& effort = *command.add_option_group("Width")->require_option(0, 1);
  effort.add_option("--recall", request.recall,
                    "The share of true neighbours to aim for; by default 0.95");
  effort.add_option("--nprobe", request.nprobe, "Lists to probe in each index");
  effort.add_flag("--exact", request.exact, "Compare with every row");
  command.add_option("--refine", request.refine, "Rerank this many times k candidates; 0 for none");
  Pairs(command, "-o,--option", arguments_.options,
        "One of Paimon's query options, such as diskann.l_search=200");
  Where(command);
}

void Grammar::Nearest(CLI::App& command) {
  SearchRequest& request = arguments_.search;
  command.add_option("-k", request.k, "Hits for each query; by default 10");
  command.add_option("--max-distance", request.max_distance,
                     "Leave out hits beyond this _distance");
  command
      .add_option("--group-by", request.group_by,
                  "Give the best hit of each of the k best values of this column")
      ->type_name("COLUMN");
  command.add_option("--group-size", request.group_size, "Give up to this many hits of each");
  command.add_option("--mmr", request.mmr, "Vary the hits: from 0, the most varied, to 1");
  command.add_option(
      "--candidates", request.candidates,
      "The hits that --mmr chooses from, or that each route of a hybrid search brings");
  SearchEffort(command);
}

}  // namespace lakevec::cli
