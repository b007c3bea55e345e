// Describes the grammar: to the user as help, and to a shell as words to complete.
#pragma once

#include <CLI/CLI.hpp>

#include "completion.h"

namespace lakevec::cli {

// `app` is one command, or the whole program.
std::string HelpOf(const CLI::App& app);

std::vector<CommandWords> WordsOf(const CLI::App& program);

}  // namespace lakevec::cli
