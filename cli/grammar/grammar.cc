#include "grammar/grammar.h"

#include "grammar/help.h"

namespace lakevec::cli {
namespace {

Run Printing(std::string text) {
  return [text = std::move(text)](Invocation& /*call*/) { Print(text); };
}

// CLI11 reads a value in square brackets as a list, by rules that differ between its versions, and
// has no setting against that. So an argument that ends in a bracket reaches it with a NUL after
// that, which no real argument can hold, and each option takes the NUL off again.
std::string Shielded(std::string argument) {
  if (argument.ends_with(']')) argument += '\0';
  return argument;
}

void UnshieldValues(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    option->transform([](std::string value) {
      if (value.ends_with('\0')) value.pop_back();
      return value;
    });
  }
  for (CLI::App* inner : app.get_subcommands(/*filter=*/nullptr)) UnshieldValues(*inner);
}

}  // namespace

Grammar::Grammar(Arguments& arguments) : arguments_(arguments) {
  app_.set_help_flag("-h,--help", "Print this help");
  app_.set_version_flag("--version", "lakevec " LAKEVEC_VERSION, "Print the version");
  app_.require_subcommand(0, 1)->fallthrough();
  AddGlobalFlags();
  section_ = "Rows";
  AddWrites();
  AddReads();
  section_ = "Searching";
  AddSearch();
  AddComparisons();
  AddSplits();
  section_ = "Indexes, columns and options";
  AddAlterations();
  section_ = "History and copies";
  AddHistory();
  section_ = "Upkeep";
  AddUpkeep();
  section_ = "Catalogs";
  AddListings();
  section_ = "Reference";
  AddHelp();
  app_.footer("Example:\n  lakevec create items items.csv && lakevec search items --like 17");
  UnshieldValues(app_);
}

void Grammar::AddGlobalFlags() {
  app_.add_option("--threads", settings_.threads, "Threads to use; by default one for each CPU")
      ->check(CLI::Range(size_t{1}, ThreadPool::kMaxThreads));
  app_.add_option("--memory-limit", memory_limit_, "Such as 2GiB; by default half of the machine's")
      ->type_name("SIZE");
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
              "For S3, such as endpoint=URL; it overrides the AWS_* variables");
  app_.add_option("--cache-dir", settings_.cache_folder, "Keep S3's files in this local folder")
      ->type_name("FOLDER");
  app_.add_option("--cache-size", cache_size_,
                  "The most to keep there, and under $TMPDIR; by default 10GiB")
      ->type_name("SIZE");
  app_.add_flag("--counters", arguments_.shows_counters,
                "At the end, print the process's counters to standard error as JSON");
}

void Grammar::AddHelp() {
  BareCommand("help", nullptr, "Describe a command, or list them all", "search")
      .add_option("COMMAND", arguments_.name, "The command to describe");
  BareCommand("options", RunOptions,
              "List the options of tables, indexes, searches, files, catalogs and S3", "| less");
  BareCommand("completion", nullptr, "Print a shell's completion script",
              "bash >> ~/.bash_completion")
      .add_option("SHELL", arguments_.name, "bash, zsh or fish")
      ->check(CLI::IsMember({"bash", "zsh", "fish"}))
      ->required();
}

Run Grammar::HelpOrScript() const {
  const std::string& name = arguments_.name;
  if (app_.got_subcommand("completion")) return Printing(CompletionScript(name, WordsOf(app_)));
  if (name.empty()) return Printing(HelpOf(app_));
  CheckIsCommand(name);
  return Printing(HelpOf(*app_.get_subcommand(name)));
}

void Grammar::CheckIsCommand(const std::string& name) const {
  if (runs_.contains(name)) return;
  std::vector<std::string> names;
  for (const auto& [known, run] : runs_) names.push_back(known);
  throw CLI::ValidationError(
      name.empty() ? "name a command: " + Join(names)
                   : fmt::format("unknown command '{}'; {}", name, Suggest(name, names)));
}

Run Grammar::Parse(int argc, char** argv) {
  if (argc > 1 && argv[1][0] != '-') CheckIsCommand(argv[1]);
  std::vector<std::string> last_first;  // CLI11 takes its arguments from the back.
  for (int i = argc - 1; i > 0; --i) last_first.push_back(Shielded(argv[i]));
  try {
    app_.parse(last_first);
  } catch (const CLI::CallForVersion& version) {
    return Printing(std::string(version.what()) + "\n");
  } catch (const CLI::CallForHelp&) {
    return Printing(HelpOf(app_.get_subcommands().empty() ? app_ : *app_.get_subcommands()[0]));
  }
  const std::string name =
      app_.get_subcommands().empty() ? "" : app_.get_subcommands()[0]->get_name();
  CheckIsCommand(name);
  if (memory_limit_) settings_.memory_limit = ParseBytes(*memory_limit_, "--memory-limit");
  if (cache_size_) settings_.cache_size = ParseBytes(*cache_size_, "--cache-size");
  engine::Configure(settings_);
  return runs_.at(name) ? runs_.at(name) : HelpOrScript();
}

Run ParseCommandLine(int argc, char** argv, Arguments& arguments) {
  return Grammar(arguments).Parse(argc, argv);
}

}  // namespace lakevec::cli
