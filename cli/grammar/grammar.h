// The commands and their flags, as the parser is told them. Give every flag that takes text a
// type_name or a list of choices, since help shows that in the place of its value.
#pragma once

#include <CLI/CLI.hpp>
#include <map>

#include "commands.h"
#include "grammar/parse.h"
#include "lakevec/engine/settings.h"

namespace lakevec::cli {

class Grammar {
 public:
  explicit Grammar(Arguments& arguments);

  Run Parse(int argc, char** argv);

 private:
  void AddGlobalFlags();
  void AddHelp();
  Run HelpOrScript() const;
  void CheckIsCommand(const std::string& name) const;

  // Each of these adds some commands.
  void AddWrites();
  void AddReads();
  void AddListings();
  void AddSearch();
  void AddComparisons();
  void AddSplits();
  void AddAlterations();
  void AddHistory();
  void AddUpkeep();

  // These add one command: without a table, with one, and with a commit id too.
  CLI::App& BareCommand(const std::string& name, const Run& run, const std::string& summary,
                        const std::string& example);
  CLI::App& Command(const std::string& name, const Run& run, const std::string& summary,
                    const std::string& example);
  CLI::App& Write(const std::string& name, const Run& run, const std::string& summary,
                  const std::string& example);

  // The rest add flags to a command.

  static CLI::App& OneOf(CLI::App& command, const std::string& title);
  // Each use takes one value, so that it cannot swallow the arguments after it.
  template <typename T>
  static CLI::Option* Repeatable(CLI::App& command, const std::string& flags,
                                 std::vector<T>& values, const std::string& help) {
    return command.add_option(flags, values, help)->allow_extra_args(false);
  }
  static void ColumnList(CLI::App& command, const std::string& flag,
                         std::vector<std::string>& names, const std::string& help);
  static void Pairs(CLI::App& command, const std::string& flags, std::vector<std::string>& values,
                    const std::string& help);
  // Unlike Pairs, it never echoes a value.
  CLI::Option* SecretPairs(const std::string& flag, std::vector<std::string>& values,
                           const std::string& help);

  // A skipped query would renumber the others, so `may_skip` is for rows only.
  void Reading(CLI::App& command, bool may_skip);
  CLI::Option* FileNames(CLI::App& command);
  void Files(CLI::App& command);
  CLI::App& Keys(CLI::App& command);
  void Params(CLI::App& command);
  void FilterText(CLI::App& command);
  void Where(CLI::App& command);
  void Index(CLI::App& command);
  void PointInTime(CLI::App& command, bool required = false);
  void Output(CLI::App& command);
  void ReportFormat(CLI::App& command);
  void Rows(CLI::App& command);
  void VectorColumn(CLI::App& command);
  void SearchEffort(CLI::App& command);
  void Nearest(CLI::App& command);

  Arguments& arguments_;
  CLI::App app_{"Upsert, index and search Apache Paimon vector tables.", "lakevec"};
  std::string section_;  // The heading under which help lists the next commands.
  // By command. It is null for the two that print what only the grammar knows.
  std::map<std::string, Run> runs_;
  engine::SettingsChange settings_;
  std::optional<std::string> memory_limit_;
  std::optional<std::string> cache_size_;
};

}  // namespace lakevec::cli
