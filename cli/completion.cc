#include "completion.h"

#include <fmt/core.h>

#include "lakevec/engine/support.h"

namespace lakevec::cli {
namespace {

std::string BashScript(const std::vector<CommandWords>& commands) {
  std::vector<std::string> names;
  std::string cases;
  for (const CommandWords& command : commands) {
    names.push_back(command.name);
    std::vector<std::string> flags;
    for (const FlagWords& flag : command.flags) {
      flags.insert(flags.end(), flag.names.begin(), flag.names.end());
      if (flag.choices.empty()) continue;
      cases += fmt::format("    '{} {} '*) words='{}' ;;\n", command.name, flag.names.back(),
                           Join(flag.choices, " "));
    }
    cases += fmt::format("    '{} '*' -') words='{}' ;;\n", command.name, Join(flags, " "));
  }
  return fmt::format(R"sh(_lakevec() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} verb= words= i
  for ((i = COMP_CWORD - 1; i > 0; i--)); do
    case ${{COMP_WORDS[i]}} in {}) verb=${{COMP_WORDS[i]}} ;; esac
  done
  case "$verb ${{COMP_WORDS[COMP_CWORD - 1]}} ${{word:0:1}}" in
    ' '*) words='{}' ;;
{}  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _lakevec lakevec
)sh",
                     Join(names, "|"), Join(names, " "), cases);
}

std::string FishQuoted(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text)
    quoted += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return quoted + "'";
}

std::string FishScript(const std::vector<CommandWords>& commands) {
  std::string script;
  for (const CommandWords& command : commands) {
    script += fmt::format("complete -c lakevec -n __fish_use_subcommand -f -a {} -d {}\n",
                          command.name, FishQuoted(command.help));
    for (const FlagWords& flag : command.flags) {
      script +=
          fmt::format("complete -c lakevec -n '__fish_seen_subcommand_from {}'", command.name);
      for (const std::string& name : flag.names) {
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      }
      if (flag.takes_value) script += " -r";
      if (!flag.choices.empty()) script += " -f -a " + FishQuoted(Join(flag.choices, " "));
      script += fmt::format(" -d {}\n", FishQuoted(flag.help));
    }
  }
  return script;
}

}  // namespace

std::string CompletionScript(std::string_view shell, const std::vector<CommandWords>& commands) {
  if (shell == "fish") return FishScript(commands);
  return (shell == "zsh" ? "autoload -U bashcompinit && bashcompinit\n" : "") +
         BashScript(commands);
}

}  // namespace lakevec::cli
