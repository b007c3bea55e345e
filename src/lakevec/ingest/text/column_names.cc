#include "lakevec/ingest/text/column_names.h"

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"

namespace lakevec {

bool EndsWithWord(const std::string& name, std::span<const std::string_view> words) {
  const std::string lower = Lower(name);
  return std::ranges::count(words, lower.substr(lower.find_last_of("_ -") + 1)) > 0;
}

bool SoundsLikeKey(const std::string& name) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"id", "key", "pk", "sku", "uid", "uuid"});
  return EndsWithWord(name, kWords) || name.ends_with("Id") || name.ends_with("ID");
}

bool CountFromZero(std::span<const std::string> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] != std::to_string(i)) return false;
  }
  return !names.empty();
}

}  // namespace lakevec
