// Guesses the primary key of a new table when the user names none and the data has no column `id`.
// A wrong key makes rows replace each other, so it fails rather than choose between plausible
// columns.
#pragma once

#include <string>
#include <vector>

#include "lakevec/ingest/rows/input_slice.h"

namespace lakevec {

inline constexpr const char* kDefaultKey = "id";
inline constexpr int64_t kRowsSampledForKey = 10'000;

// Whether the column is neither nested nor of numbers with fractions.
bool CanBeKey(const InputSlice& sample, int column);

struct KeyGuessColumns {
  std::vector<std::string> names;  // The sample's column names, as the table will spell them.
  // The name of the vector column, which cannot be the key.
  std::string vector;
  int labels = 0;  // The number of leading columns that were an unnamed index.
  bool labels_may_be_row_numbers = false;
};

// Throws if several columns could be the key, or if the only one holds free text.
std::vector<std::string> GuessKey(const InputSlice& sample, const KeyGuessColumns& columns);

}  // namespace lakevec
