// The description of one option. Each validator keeps a table of these, from which docs/options.md
// is printed.
#pragma once

#include <string_view>

namespace lakevec {

struct OptionInfo {
  std::string_view key;
  std::string_view fallback;  // The default value.
  std::string_view meaning;
};

}  // namespace lakevec
