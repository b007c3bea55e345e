#include "lakevec/ingest/text/column_names.h"

#include <algorithm>
#include <array>
#include <map>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/spellings.h"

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

bool SoundsLikeNumber(const std::string& name) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"amount", "balance", "bytes",      "code",  "cost",     "count",  "income",  "length",
       "number", "offset",  "population", "port",  "postcode", "price",  "revenue", "salary",
       "size",   "tokens",  "total",      "views", "zip",      "zipcode"});
  return SoundsLikeKey(name) || EndsWithWord(name, kWords);
}

bool CountFromZero(std::span<const std::string> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] != std::to_string(i)) return false;
  }
  return !names.empty();
}

bool NumberedColumns::sound_like_dimensions() const {
  constexpr auto kStems = std::to_array<std::string_view>(
      {"",         "c",   "col",   "column",    "component",  "d", "dim",  "dimension",
       "e",        "emb", "embed", "embedding", "embeddings", "f", "feat", "feature",
       "features", "pc",  "v",     "vec",       "vector",     "x"});
  return columns.size() >= kMany || EndsWithWord(stem, kStems);
}

std::optional<int> NumberedColumns::DamagedNeighbour(std::span<const std::string> names) const {
  const auto is_damaged = [&](int neighbour, int dimension, int64_t number) {
    if (neighbour < 0 || neighbour >= std::ssize(names) ||
        std::ranges::count(columns, neighbour) > 0) {
      return false;
    }
    // Programs that name columns by bare numbers start at 0.
    if (stem.empty() && number == 0) return true;
    const std::string& name = names[neighbour];
    std::string digits = name;
    std::erase_if(digits, [](char letter) { return letter < '0' || letter > '9'; });
    return IsNullWord(name) || name.starts_with('#') || digits == std::to_string(number) ||
           (name.size() > 1 && EditDistance(name, names[dimension]) == 1);
  };
  const int first = columns.front();
  const int last = columns.back();
  if (first_number == 1 && is_damaged(first - 1, first, 0)) return first - 1;
  if (is_damaged(last + 1, last, first_number + std::ssize(columns))) return last + 1;
  return std::nullopt;
}

std::vector<NumberedColumns> FindNumberedColumns(std::span<const std::string> names) {
  std::map<std::string, std::multimap<int64_t, int>> by_stem;
  for (int c = 0; c < std::ssize(names); ++c) {
    const std::string narrow = WithoutFullWidth(names[c]).value_or(names[c]);
    std::string_view name = Trim(narrow);
    name.remove_suffix(name.ends_with(']') ? 1 : 0);
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    const std::optional<int64_t> number = ParseInt(name.substr(digits));
    name = name.substr(0, digits);
    if (number)
      by_stem[Lower(name.substr(0, name.find_last_not_of("_-.[ ") + 1))].emplace(*number, c);
  }
  std::vector<NumberedColumns> found;
  for (const auto& [stem, columns] : by_stem) {
    const int64_t first = std::min<int64_t>(columns.begin()->first, 1);
    NumberedColumns numbered{.stem = stem, .first_number = first};
    for (const auto& [number, column] : columns) {
      if (number == first + std::ssize(numbered.columns)) numbered.columns.push_back(column);
    }
    if (columns.size() > 1 && numbered.columns.size() == columns.size()) {
      found.push_back(std::move(numbered));
    }
  }
  return found;
}

}  // namespace lakevec
