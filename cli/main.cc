// The command line's grammar. Exit status: 0 done, 1 failed, 2 wrong usage, 130 interrupted.
#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <map>

#include "commands.h"
#include "completion.h"
#include "lakevec/engine/settings.h"
#include "lakevec/engine/support.h"

namespace lakevec::cli {
namespace {

using Run = std::function<void(Invocation&)>;

volatile std::sig_atomic_t interrupted = 0;

class Grammar {
 public:
  explicit Grammar(Arguments& arguments) : arguments_(arguments) {
    app_.set_version_flag("--version", "lakevec " LAKEVEC_VERSION);
    app_.require_subcommand(0, 1)->fallthrough();
    app_.add_option("--threads", settings_.threads, "Threads to use; by default one for each CPU")
        ->check(CLI::Range(size_t{1}, ThreadPool::kMaxThreads));
    app_.add_option("--memory-limit", memory_limit_,
                    "Such as 2GiB; by default half of the machine's");
    app_.add_option("--index-dir", arguments_.index_dir,
                    "The side index's folder; by default lakevec-index in the table's")
        ->type_name("FOLDER");
    app_.add_option("--catalog", arguments_.catalog,
                    "A warehouse or a REST server's URI; a TABLE is then database.table")
        ->type_name("LOCATION");
    SecretPairs("--catalog-option", arguments_.catalog_options,
                "Such as warehouse=NAME; a token can be in LAKEVEC_CATALOG_TOKEN")
        ->needs("--catalog");
    SecretPairs("--storage-option", arguments_.storage_options,
                "For S3, such as endpoint=URL; over the AWS_* variables");
    app_.add_option("--cache-dir", settings_.cache_folder, "Keep S3's files in this local folder");
    app_.add_option("--cache-size", cache_size_, "The most to keep there; by default 10GiB");
    AddWrites();
    AddSearch();
    AddReads();
    AddComparisons();
    AddSplits();
    AddUpkeep();
    AddListings();
    AddHelp();
    app_.footer(
        "Example:\n  lakevec create items items.csv && lakevec search items --like 17\n"
        "Each command has its own --help.");
  }

  CLI::App& app() { return app_; }

  // Throws CLI::ParseError for wrong usage.
  Run Parse(int argc, char** argv) {
    std::vector<std::string> names;
    for (const auto& [name, run] : runs_) names.push_back(name);
    if (argc > 1 && argv[1][0] != '-' && !runs_.contains(argv[1])) {
      throw CLI::ValidationError(
          fmt::format("unknown command '{}'; {}", argv[1], Suggest(argv[1], names)));
    }
    app_.parse(argc, argv);
    if (app_.get_subcommands().empty()) {
      throw CLI::ValidationError("name a command: " + Join(names));
    }
    if (memory_limit_) settings_.memory_limit = ParseBytes(*memory_limit_, "--memory-limit");
    if (cache_size_) settings_.cache_size = ParseBytes(*cache_size_, "--cache-size");
    engine::Configure(settings_);
    return runs_.at(app_.get_subcommands()[0]->get_name());
  }

 private:
  CLI::App& BareCommand(const std::string& name, const Run& run, const std::string& summary,
                        const std::string& example) {
    runs_[name] = run;
    return *app_.add_subcommand(name, summary)
                ->footer("Example:\n  lakevec " + name + " " + example);
  }

  CLI::App& Command(const std::string& name, const Run& run, const std::string& summary,
                    const std::string& example) {
    CLI::App& command = BareCommand(name, run, summary, example);
    command
        .add_option("TABLE", arguments_.table,
                    "The table's folder, s3://bucket/folder, or with --catalog database.table")
        ->required();
    return command;
  }

  CLI::App& Write(const std::string& name, const Run& run, const std::string& summary,
                  const std::string& example) {
    CLI::App& command = Command(name, run, summary, example);
    command.add_option("--commit-id", arguments_.commit_id,
                       "A name for this write, so that repeating it has no further effect");
    return command;
  }

  static CLI::App& OneOf(CLI::App& command, const std::string& title) {
    return *command.add_option_group(title)->require_option(1);
  }

  // Each use takes one value, so that it cannot swallow the arguments after it.
  template <typename T>
  static CLI::Option* Repeatable(CLI::App& command, const std::string& flags,
                                 std::vector<T>& values, const std::string& help) {
    return command.add_option(flags, values, help)->allow_extra_args(false);
  }

  static void Pairs(CLI::App& command, const std::string& flags, std::vector<std::string>& values,
                    const std::string& help) {
    Repeatable(command, flags, values, help)
        ->type_name("KEY=VALUE")
        ->check([](const std::string& pair) {
          return pair.find('=') == std::string::npos
                     ? "expected key=value, but found '" + pair + "'"
                     : "";
        });
  }

  // Unlike Pairs, it never echoes a value.
  CLI::Option* SecretPairs(const std::string& flag, std::vector<std::string>& values,
                           const std::string& help) {
    return Repeatable(app_, flag, values, help)
        ->type_name("KEY=VALUE")
        ->check([](const std::string& pair) {
          return pair.find('=') == std::string::npos ? "expected key=value" : "";
        });
  }

  // A skipped query would renumber the others, so `may_skip` is for rows only.
  void Reading(CLI::App& command, bool may_skip) {
    for (const OptionInfo& option : ReadOptionTable()) {
      const std::string key(option.key);
      if (key == "on_bad_rows" && !may_skip) continue;
      std::string flag = "--" + key;
      std::ranges::replace(flag, '_', '-');
      const auto store = [this, key](const std::string& value) {
        arguments_.read_options[key] = value;
      };
      command.add_option_function<std::string>(flag, store, std::string(option.meaning))
          ->group("Reading files");
    }
  }

  CLI::Option* FileNames(CLI::App& command) {
    return command.add_option(
        "FILE", arguments_.files,
        "Parquet, Arrow, CSV, JSON, .npy or .fvecs; folders, patterns, or - for standard input");
  }

  void Files(CLI::App& command) {
    FileNames(command)->required();
    Reading(command, /*may_skip=*/true);
  }

  CLI::App& Keys(CLI::App& command) {
    CLI::App& keys = OneOf(command, "Keys");
    keys.add_option("--key", arguments_.keys,
                    "Keys; the parts of a compound key are separated by commas");
    keys.add_option("--keys", arguments_.files, "Files with the key columns")->type_name("FILE");
    Reading(command, /*may_skip=*/false);
    return keys;
  }

  void Params(CLI::App& command) {
    Repeatable(command, "--param", arguments_.params,
               "The value of the next ? in the SQL; it is never read as SQL")
        ->type_name("VALUE");
  }

  void FilterText(CLI::App& command) {
    command
        .add_option("--where", arguments_.where,
                    "A filter, such as \"price < 10 AND market = 'de'\"")
        ->type_name("SQL");
  }

  void Where(CLI::App& command) {
    FilterText(command);
    Params(command);
  }

  void Index(CLI::App& command) {
    IndexRequest& index = arguments_.create.index;
    command.add_option("--vector", index.column, "The vector column, if there is a choice");
    command.add_option("--metric", index.metric, "cosine (the default), l2 or inner_product");
    command.add_option("--index", index.type,
                       "ivf-sq (the default), ivf-flat, ivf-pq, ivf-rq, diskann or none");
    Pairs(command, "--index-option", arguments_.index_options, "Such as nlist=1024");
  }

  void PointInTime(CLI::App& command, bool required = false) {
    CLI::App& when =
        *command.add_option_group("Point in time")->require_option(required ? 1 : 0, 1);
    when.add_option("--snapshot", arguments_.at.snapshot, "A snapshot's id");
    when.add_option("--tag", arguments_.at.tag, "A tag's name");
    when.add_option("--as-of", arguments_.as_of, "A time, such as 2026-01-31T12:00:00Z");
  }

  void Output(CLI::App& command) {
    command
        .add_option("--format", arguments_.output.format,
                    "By default a readable table, or as the output's name implies")
        ->check(CLI::IsMember(
            {"table", "csv", "tsv", "spreadsheet", "json", "jsonl", "parquet", "arrow"}));
    command.add_option("--output", arguments_.output.path, "Write to this file")->type_name("FILE");
  }

  void Rows(CLI::App& command) {
    Repeatable(command, "--columns", arguments_.columns,
               "The columns to return, separated by commas")
        ->delimiter(',');
    Output(command);
    PointInTime(command);
  }

  void VectorColumn(CLI::App& command) {
    command.add_option("--vector", arguments_.search.vector,
                       "The vector column, if there is a choice");
  }

  void SearchEffort(CLI::App& command) {
    SearchRequest& request = arguments_.search;
    command.add_option("--metric", request.metric,
                       "cosine, l2 or inner_product, for a column without an index");
    CLI::App& effort = *command.add_option_group("Width")->require_option(0, 1);
    effort.add_option("--recall", request.recall,
                      "The share of true neighbours to aim for; by default 0.95");
    effort.add_option("--nprobe", request.nprobe, "Lists to probe in each index");
    effort.add_flag("--exact", request.exact, "Compare with every row");
    command.add_option("--refine", request.refine,
                       "Rerank this many times k candidates; 0 for none");
    Pairs(command, "-o,--option", arguments_.options,
          "One of Paimon's query options, such as diskann.l_search=200");
    Where(command);
  }

  void Nearest(CLI::App& command) {
    SearchRequest& request = arguments_.search;
    command.add_option("-k", request.k, "Hits for each query; by default 10");
    command.add_option("--max-distance", request.max_distance,
                       "Leave out hits beyond this _distance");
    command.add_option("--group-by", request.group_by,
                       "Give the best hit of each of the k best values of this column");
    command.add_option("--group-size", request.group_size, "Give up to this many hits of each");
    command.add_option("--mmr", request.mmr, "Vary the hits: from 0, the most varied, to 1");
    command.add_option(
        "--candidates", request.candidates,
        "The hits that --mmr chooses from, or that each route of a hybrid search brings");
    SearchEffort(command);
  }

  void AddComparisons() {
    CLI::App& join = Command("join", RunJoin, "Give each row of some files its nearest rows",
                             "items users.parquet --on taste -k 5 --output picks.parquet");
    Files(join);
    join.add_option("--on", arguments_.join.on,
                    "The files' column of vectors, if there is a choice");
    join.add_option("--how", arguments_.how, "left also keeps rows without hits")
        ->check(CLI::IsMember({"inner", "left"}));
    Pairs(join, "--match", arguments_.match,
          "A column of the files, and the table's column that must equal it");
    join.add_option("--suffix", arguments_.join.suffix,
                    "For the table's columns whose names the files have; by default _right");
    join.add_option("--exclude", arguments_.join.exclude,
                    "The files' column of lists of keys that its row may not get")
        ->type_name("COLUMN");
    VectorColumn(join);
    Nearest(join);
    Rows(join);

    CLI::App& duplicates =
        Command("duplicates", RunDuplicates, "List the pairs of keys within a distance",
                "items --max-distance 0.02");
    duplicates
        .add_option("--max-distance", arguments_.search.max_distance,
                    "The largest _distance of a pair")
        ->required();
    VectorColumn(duplicates);
    SearchEffort(duplicates);
    Output(duplicates);
    PointInTime(duplicates);

    CLI::App& recall = Command("recall", RunRecall, "Measure recall against exact search",
                               "items --queries real.npy");
    recall.add_option("--queries", arguments_.files, "By default some rows, and mixtures of them")
        ->type_name("FILE");
    VectorColumn(recall);
    Nearest(recall);
    recall.add_flag("--plot", arguments_.plot, "Draw speed against recall, over several widths");
    Reading(recall, /*may_skip=*/false);
    PointInTime(recall);
  }

  void AddWrites() {
    CLI::App& create = Command("create", RunCreate, "Make a table and load files into it",
                               "items items.parquet --primary-key id --vector embedding");
    CreateRequest& request = arguments_.create;
    Files(create);
    Repeatable(create, "--primary-key", request.primary_key,
               "The key's columns; by default id, or the only one that could be")
        ->delimiter(',');
    Pairs(create, "--type", arguments_.types, "A column and its SQL type, such as zip=STRING");
    Index(create);
    create.add_option("--buckets", request.buckets, "Buckets in each partition; by default 1");
    create.add_option("--expected-rows", request.expected_rows,
                      "Rows to expect in a partition; chooses the buckets");
    Repeatable(create, "--partition-by", request.partition_by,
               "Partition columns, which must be in the key")
        ->delimiter(',');
    Pairs(create, "-o,--option", arguments_.options, "Any Paimon table option");

    CLI::App& upsert = Write("upsert", RunUpsert, "Insert rows, or replace those with the same key",
                             "items new.parquet");
    Files(upsert);
    upsert
        .add_option("--replace-where", arguments_.where,
                    "Also delete the other rows that pass this filter")
        ->type_name("SQL");
    upsert.add_option("--missing", arguments_.missing, "What a column that the files lack means")
        ->check(CLI::IsMember({"error", "null"}));
    Params(upsert);

    CLI::App& update = Write("update", RunUpdate, "Change some columns of existing rows",
                             "items --set 'price=price * 0.9' --where 'market = ?' --param de");
    Pairs(update, "--set", arguments_.set,
          "In place of files: a column, and SQL for its new value");
    FileNames(update)->excludes("--set");
    update.callback([this] {
      if (arguments_.files.empty() && arguments_.set.empty())
        throw CLI::RequiredError("FILE or --set");
    });
    Where(update);
    Reading(update, /*may_skip=*/true);

    CLI::App& remove =
        Write("delete", RunDelete, "Delete rows by key or by a filter", "items --key 17 42");
    FilterText(Keys(remove));
    Params(remove);
  }

  void AddSearch() {
    CLI::App& search = Command("search", RunSearch, "Find rows by vectors, by keywords, or by both",
                               "items --query '0.1,0.2,0.3' --text 'red shoes' -k 5");
    CLI::App& vectors = *search.add_option_group("Vectors")->require_option(0, 1);
    Repeatable(vectors, "--query", arguments_.queries, "One vector; repeat it for each --vector");
    vectors.add_option("--queries", arguments_.files, "Files of vectors")->type_name("FILE");
    vectors.add_option("--like", arguments_.keys, "The vector of this key")
        ->type_name("KEY")
        ->expected(1);
    Repeatable(search, "--vector", arguments_.vectors,
               "The vector column; repeat it to search several");

    TextQueries& text = arguments_.text;
    CLI::App& keywords = *search.add_option_group("Keywords")->require_option(0, 1);
    Repeatable(keywords, "--text", text.texts,
               "Words to search for; repeat it for several queries");
    keywords.add_option("--texts", arguments_.texts_file, "A file with a query on each line")
        ->type_name("FILE");
    Repeatable(search, "--text-column", text.columns, "By default all that have a text index")
        ->delimiter(',');
    search.add_flag("--all-words", text.matching.all_words, "A row must have every word");
    search.add_flag("--phrases", text.matching.phrases,
                    "A row must have the words in double quotes, in their order");
    search.callback([&] {
      if (vectors.count_all() + keywords.count_all() == 0)
        throw CLI::RequiredError("--query, --queries, --like, --text or --texts");
    });
    search.add_option("WORDS")->group("")->check([](const std::string& words) {
      return fmt::format("to search for keywords, write --text '{}'", words);
    });

    search
        .add_option("--ranker", arguments_.search.ranker,
                    "How a hybrid search fuses; by default rrf")
        ->check(CLI::IsMember({"rrf", "weighted_score", "mrr"}));
    Repeatable(search, "--weights", arguments_.weights,
               "One for each vector column, and then for the text")
        ->delimiter(',');
    search.add_flag("--show-routes", arguments_.search.show_routes,
                    "Add each route's rank and score");
    search.add_flag("--explain", arguments_.explain,
                    "Print the plan, the work and the time of each step instead of the hits");
    search.add_option("--splits", arguments_.splits, "Search only these, as plan wrote them")
        ->type_name("FILE");
    search.add_option("--exclude", arguments_.excluded_keys, "Keys that no query may return")
        ->type_name("KEY");
    search.add_option("--page", arguments_.page, "Give this page of k hits, counting from 1")
        ->check(CLI::Range(1, 1'000'000))
        ->excludes("--explain", "--splits");
    Nearest(search);
    Rows(search);
    Reading(search, /*may_skip=*/false);
  }

  void AddReads() {
    CLI::App& scan =
        Command("scan", RunScan, "Print or export rows", "items --output items.parquet");
    scan.add_option("--limit", arguments_.limit, "Stop after this many rows")
        ->check(CLI::NonNegativeNumber);
    Where(scan);
    Rows(scan);
    CLI::App& count =
        Command("count", RunCount, "Count rows", "items --where 'price < ?' --param 10");
    Where(count);
    PointInTime(count);
    CLI::App& get = Command("get", RunGet, "Print the rows of some keys", "items --key 17 42");
    Keys(get);
    Rows(get);
    CLI::App& info = Command("info", RunInfo, "Describe the columns, levels and index", "items");
    info.add_option("--format", arguments_.output.format, "json for scripts")
        ->check(CLI::IsMember({"table", "json", "jsonl"}));
    PointInTime(info);
    Output(Command("history", RunHistory, "List the snapshots", "items"));
    PointInTime(Command("verify", RunVerify, "Check every file, key, deletion vector and payload",
                        "items"));
  }

  void AddSplits() {
    CLI::App& plan =
        Command("plan", RunPlan, "Cut a search into splits for workers", "items --output splits");
    plan.add_option("--output", arguments_.output.path,
                    "A new folder for the splits and the schema")
        ->type_name("FOLDER")
        ->required();
    VectorColumn(plan);
    Where(plan);
    PointInTime(plan);
    BareCommand("split", RunSplit, "Show a split as JSON", "splits/00000.pkvsplit")
        .add_option("FILE", arguments_.name, "One that plan wrote, or one in Java's SPLIT_V1 frame")
        ->required();
  }

  void AddUpkeep() {
    CLI::App& index =
        Command("index", RunIndex, "Add, replace or drop the vector index", "items --metric l2");
    Index(index);
    index.add_flag("--replace", arguments_.replace,
                   "Replace the index that the table has, keeping what is not given");
    index.add_flag_callback(
        "--side", [this] { arguments_.side = true; },
        "Build a side index, even where Paimon's own is possible");
    index
        .add_flag_callback(
            "--no-side", [this] { arguments_.side = false; }, "Build Paimon's own index, or fail")
        ->excludes("--side");
    index.add_flag("--drop", arguments_.remove, "Drop the index instead")
        ->excludes("--replace", "--side", "--no-side", "--metric", "--index", "--index-option");
    CLI::App& text_index =
        Command("text-index", RunTextIndex, "Add, replace or drop an index for keywords",
                "items title body --language german");
    text_index.add_option("COLUMN", arguments_.text.columns, "Each gets an index of its own")
        ->required()
        ->delimiter(',');
    text_index.add_option("--language", arguments_.language,
                          "For stemming: english (the default), another, or none");
    text_index.add_flag("--replace", arguments_.replace, "Replace the index that a column has");
    text_index.add_flag("--drop", arguments_.remove, "Drop the index instead")
        ->excludes("--replace", "--language");
    Command("compact", RunCompact, "Publish other writers' rows and build missing payloads",
            "items")
        .add_flag("--full", arguments_.full, "Also merge each bucket into one level");

    Command("maintain", RunMaintain,
            "Publish and index other engines' commits, and apply retention", "items --follow")
        .add_flag("--follow", arguments_.follow, "Go on doing so as commits land, until a signal");
    Command("claim", RunClaim, "Take over a table's compaction, so that lakevec may change it",
            "items");
    Command("release", RunRelease, "Hand a table's compaction back to other engines", "items")
        .add_flag("--keep-index", arguments_.keep_index,
                  "Keep the vector index, for jobs that have Paimon's vector module");

    PointInTime(Command("warm", RunWarm, "Copy a table on S3 into the disk cache",
                        "s3://lake/items --cache-dir /var/cache/lakevec"));

    CLI::App& expire = Command("expire", RunExpire, "Remove old snapshots and orphaned files",
                               "items --retain-last 10");
    expire.add_option("--retain-last", arguments_.retain_last, "Snapshots to keep");
    expire.add_option("--older-than", arguments_.older_than,
                      "Such as '12 h'; by default snapshot.time-retained");
    expire.add_option("--orphans-older-than", arguments_.orphans_older_than,
                      "Longer than any write takes; by default '1 d'");

    CLI::App& tag =
        Command("tag", RunTag, "Name a snapshot, and keep it from expiring", "items before-reload");
    tag.add_option("NAME", arguments_.name, "The tag")->required();
    tag.add_option("--snapshot", arguments_.at.snapshot, "By default the latest")
        ->excludes(tag.add_flag("--delete", arguments_.remove, "Delete the tag instead"));
    PointInTime(Write("restore", RunRestore, "Bring back the rows of an earlier snapshot",
                      "items --tag before-reload"),
                true);

    CLI::App& change =
        OneOf(Command("alter", RunAlter, "Add, rename or drop a column, or set options",
                      "items --add-column price DOUBLE"),
              "Change");
    change.add_option("--add-column", arguments_.add_column, "A name and an SQL type")->expected(2);
    change.add_option("--rename-column", arguments_.rename_column, "The old name and the new")
        ->expected(2);
    change.add_option("--drop-column", arguments_.drop_column, "A name");
    CLI::App& options = *change.add_option_group("Options");
    Pairs(options, "-o,--option", arguments_.options, "A table option to set");
    Repeatable(options, "--reset", arguments_.reset, "A table option to remove")->type_name("KEY");
  }

  void AddListings() {
    BareCommand("databases", RunDatabases, "List a catalog's databases", "--catalog warehouse");
    BareCommand("tables", RunTables, "List the tables of a catalog's database",
                "shop --catalog warehouse")
        .add_option("DATABASE", arguments_.name)
        ->required();
  }

  void AddHelp() {
    BareCommand("options", RunOptions,
                "List the options of tables, indexes, searches, files, catalogs and S3", "| less");
    const auto print = [this](Invocation& call) {
      Print(CompletionScript(call.arguments.name, Words()));
    };
    BareCommand("completion", print, "Print a shell's completion script",
                "bash >> ~/.bash_completion")
        .add_option("SHELL", arguments_.name)
        ->check(CLI::IsMember({"bash", "zsh", "fish"}))
        ->required();
  }

  // Appends the flags of `command` and of its option groups, which CLI11 treats as unnamed
  // commands.
  static void ListFlags(const CLI::App& command, std::vector<FlagWords>& flags) {
    for (const CLI::Option* option : command.get_options()) {
      if (!option->nonpositional()) continue;
      FlagWords flag{.help = option->get_description(),
                     .takes_value = option->get_expected_max() > 0};
      for (const std::string& name : option->get_snames()) flag.names.push_back("-" + name);
      for (const std::string& name : option->get_lnames()) flag.names.push_back("--" + name);
      const std::string type = option->get_type_name();  // Such as TEXT:{inner,left}.
      if (const size_t open = type.find('{'); open != std::string::npos) {
        flag.choices = SplitText(type.substr(open + 1, type.size() - open - 2), ',');
      }
      if (std::ranges::count(flags, flag.names, &FlagWords::names) == 0) flags.push_back(flag);
    }
    const auto unnamed = [](const CLI::App* group) { return group->get_name().empty(); };
    for (const CLI::App* group : command.get_subcommands(unnamed)) ListFlags(*group, flags);
  }

  std::vector<CommandWords> Words() const {
    std::vector<CommandWords> words;
    for (const auto& [name, run] : runs_) {
      const CLI::App& command = *app_.get_subcommand(name);
      words.push_back({name, command.get_description()});
      for (const CLI::App* owner : {&command, &app_}) ListFlags(*owner, words.back().flags);
    }
    return words;
  }

  Arguments& arguments_;
  CLI::App app_{"Upsert, index and search Apache Paimon vector tables.", "lakevec"};
  std::map<std::string, Run> runs_;
  std::optional<std::string> memory_limit_;
  engine::SettingsChange settings_;
  std::optional<std::string> cache_size_;
};

int Complain(std::string_view message, int status) {
  std::fputs(fmt::format("lakevec: {}\n", Printable(message)).c_str(), stderr);
  return status;
}

int Main(int argc, char** argv) try {
  ProgressLine progress;
  Context context([&](const Progress& now) {
    progress.Show(now);
    return interrupted == 0;
  });
  Invocation call{{}, progress, context};
  Grammar grammar(call.arguments);
  Run run = nullptr;
  try {
    run = grammar.Parse(argc, argv);
  } catch (const CLI::Success& request) {  // For help, or the version.
    return grammar.app().exit(request);
  } catch (const std::runtime_error& error) {
    return Complain(fmt::format("{} (see --help)", error.what()), 2);
  }
  // The first signal stops the work and lets it clean up. A second ends the process.
  const auto interrupt = [](int signal) {
    interrupted = 1;
    std::signal(signal, SIG_DFL);
  };
  std::signal(SIGINT, interrupt);
  if (call.arguments.follow) std::signal(SIGTERM, interrupt);
  std::signal(SIGPIPE, SIG_IGN);  // A server that hangs up must not end the process.
  const Context::Scope scope(&context);
  run(call);
  return 0;
} catch (...) {
  const Error error = CurrentError();
  return Complain(error.what(), error.code() == Errc::kCancelled ? 130 : 1);
}

}  // namespace
}  // namespace lakevec::cli

int main(int argc, char** argv) { return lakevec::cli::Main(argc, argv); }
