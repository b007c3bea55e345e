#include "grammar/help.h"

#include <algorithm>

#include "lakevec/engine/support.h"

namespace lakevec::cli {
namespace {

// CLI11 treats a group of flags as a command without a name.
std::vector<const CLI::App*> GroupsIn(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* inner) { return inner->get_name().empty(); });
}

std::vector<const CLI::App*> CommandsIn(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* inner) { return !inner->get_name().empty(); });
}

std::vector<std::string> NamesOf(const CLI::Option& flag) {
  std::vector<std::string> names;
  for (const std::string& name : flag.get_snames()) names.push_back("-" + name);
  for (const std::string& name : flag.get_lnames()) names.push_back("--" + name);
  return names;
}

// CLI11 shows its checks only in the name of the type, as in TEXT:{inner,left}.
std::vector<std::string> ChoicesOf(const CLI::Option& flag) {
  const std::string type = flag.get_type_name();
  const size_t open = type.find('{');
  if (open == std::string::npos) return {};
  return SplitText(type.substr(open + 1, type.find('}') - open - 1), ',');
}

bool TakesSeveralValues(const CLI::Option& option) {
  return option.get_allow_extra_args() && option.get_expected_max() > option.get_expected_min();
}

// Such as "-k N", "--how inner|left" or "--keys FILE...".
std::string SpellingOf(const CLI::Option& option) {
  const std::string more = TakesSeveralValues(option) ? "..." : "";
  if (!option.nonpositional()) return option.get_name(/*positional=*/true) + more;
  std::string names = Join(NamesOf(option));
  if (option.get_expected_max() == 0) return names;
  std::string value = SplitText(option.get_type_name(), ':')[0];
  if (value == "INT" || value == "UINT") value = "N";
  if (value == "FLOAT") value = "X";
  if (const auto choices = ChoicesOf(option); !choices.empty()) value = Join(choices, "|");
  return names + " " + value + more;
}

// A term, and beside it its meaning, wrapped to the width of the page.
std::string HelpEntry(const std::string& term, const std::string& meaning) {
  constexpr size_t kMeaningColumn = 30;
  constexpr size_t kPageWidth = 100;
  std::string text;
  std::string line = "  " + term;
  const auto end_line = [&] { text += std::exchange(line, "") + "\n"; };
  if (line.size() + 2 > kMeaningColumn) end_line();
  for (const std::string& word : SplitText(meaning, ' ')) {
    if (line.size() > kMeaningColumn && line.size() + 1 + word.size() > kPageWidth) end_line();
    line.resize(std::max(line.size() + 1, kMeaningColumn), ' ');
    line += word;
  }
  end_line();
  return text;
}

// Entries under headings, which keep the order in which they were first used.
class HelpSections {
 public:
  void Add(const std::string& heading, const std::string& term, const std::string& meaning) {
    if (!entries_.contains(heading)) headings_.push_back(heading);
    entries_[heading] += HelpEntry(term, meaning);
  }
  void Add(const std::string& heading, const CLI::Option& option) {
    Add(heading, SpellingOf(option), option.get_description());
  }

  std::string ToText() const {
    std::string text;
    for (const std::string& heading : headings_)
      text += fmt::format("\n{}:\n{}", heading, entries_.at(heading));
    return text;
  }

 private:
  std::vector<std::string> headings_;
  std::map<std::string, std::string> entries_;  // By heading.
};

// The options that help shows. Each command and group inherits a --help, which goes without saying.
std::vector<const CLI::Option*> ShownOptions(const CLI::App& app) {
  return app.get_options([&](const CLI::Option* option) {
    const bool is_inherited = option == app.get_help_ptr() && app.get_parent() != nullptr;
    return !option->get_group().empty() && !is_inherited;
  });
}

// Adds those groups of `app` of which a flag must be given, or else the other groups.
void AddFlagGroups(const CLI::App& app, bool required, HelpSections& sections) {
  for (const CLI::App* group : GroupsIn(app)) {
    if ((group->get_require_option_min() > 0) != required) continue;
    const std::string heading =
        group->get_group() + (required ? " (give one)" : " (give at most one)");
    for (const CLI::Option* flag : ShownOptions(*group)) sections.Add(heading, *flag);
    // The flags of an inner group may be given together.
    for (const CLI::App* inner : GroupsIn(*group)) {
      for (const CLI::Option* flag : ShownOptions(*inner))
        sections.Add(fmt::format("Or {}", Lower(inner->get_group())), *flag);
    }
  }
}

std::string HelpOfProgram(const CLI::App& program) {
  HelpSections sections;
  for (const CLI::App* command : CommandsIn(program))
    sections.Add(command->get_group(), command->get_name(), command->get_description());
  for (const CLI::Option* flag : ShownOptions(program))
    sections.Add("Options of every command", *flag);
  return fmt::format("{}\n\nUsage: lakevec COMMAND ... [options]\n{}\n{}\n\n{}\n",
                     program.get_description(), sections.ToText(), program.get_footer(),
                     "'lakevec help COMMAND' describes a command.");
}

std::string HelpOfCommand(const CLI::App& command) {
  std::string usage = "lakevec " + command.get_name();
  HelpSections sections;
  std::vector<const CLI::Option*> flags;
  for (const CLI::Option* option : ShownOptions(command)) {
    if (option->nonpositional() && !option->get_required()) {
      flags.push_back(option);
      continue;
    }
    usage += option->get_required() ? " " + SpellingOf(*option) : " [" + SpellingOf(*option) + "]";
    sections.Add("Arguments", *option);
  }
  const auto add_flags = [&](bool plain) {
    for (const CLI::Option* flag : flags) {
      if ((flag->get_group() == "Options") == plain) sections.Add(flag->get_group(), *flag);
    }
  };
  AddFlagGroups(command, /*required=*/true, sections);
  AddFlagGroups(command, /*required=*/false, sections);
  add_flags(/*plain=*/true);
  add_flags(/*plain=*/false);
  return fmt::format("{}.\n\nUsage: {} [options]\n{}\n{}\n\n{}\n", command.get_description(), usage,
                     sections.ToText(), command.get_footer(),
                     "'lakevec help' lists the options that every command takes.");
}

// Appends the flags of `app` and of its groups.
void ListFlags(const CLI::App& app, std::vector<FlagWords>& flags) {
  for (const CLI::Option* option : app.get_options()) {
    if (!option->nonpositional()) continue;
    const FlagWords flag{NamesOf(*option), option->get_description(),
                         option->get_expected_max() > 0, ChoicesOf(*option)};
    if (std::ranges::count(flags, flag.names, &FlagWords::names) == 0) flags.push_back(flag);
  }
  for (const CLI::App* group : GroupsIn(app)) ListFlags(*group, flags);
}

}  // namespace

std::string HelpOf(const CLI::App& app) {
  return app.get_parent() == nullptr ? HelpOfProgram(app) : HelpOfCommand(app);
}

std::vector<CommandWords> WordsOf(const CLI::App& program) {
  std::vector<CommandWords> words;
  for (const CLI::App* command : CommandsIn(program)) {
    words.push_back({command->get_name(), command->get_description()});
    for (const CLI::App* owner : {command, &program}) ListFlags(*owner, words.back().flags);
  }
  std::ranges::sort(words, {}, &CommandWords::name);
  return words;
}

}  // namespace lakevec::cli
