// Scripts that make a shell complete commands, flags and their choices.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lakevec::cli {

struct FlagWords {
  std::vector<std::string> names;  // With their dashes.
  std::string help;
  bool takes_value = false;
  std::vector<std::string> choices;  // If empty, the shell offers file names.
};

struct CommandWords {
  std::string name;
  std::string help;
  std::vector<FlagWords> flags;
};

// `shell` is bash, zsh or fish.
std::string CompletionScript(std::string_view shell, const std::vector<CommandWords>& commands);

}  // namespace lakevec::cli
