#pragma once

#include <string_view>

namespace lakevec {

// A row of a validator's table. docs/options.md is printed from these.
struct OptionInfo {
  std::string_view key;
  std::string_view fallback;
  std::string_view meaning;
};

}  // namespace lakevec
