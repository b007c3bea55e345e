// Which columns of a new table make its primary key, if the user names none.
#pragma once

#include <string>
#include <vector>

#include "lakevec/ingest/slice.h"

namespace lakevec {

inline constexpr const char* kDefaultKey = "id";

// Such as doc_id, itemId, key or uuid.
bool SoundsLikeKey(const std::string& name);

// Whether the column is neither nested nor of numbers with fractions.
bool CanBeKey(const Slice& sample, int column);

struct KeyCandidates {
  std::vector<std::string> names;  // Of the sample's columns, as the table will spell them.
  std::string vector;
  int labels = 0;  // The number of leading columns that were an unnamed index.
  bool labels_may_be_row_numbers = false;
};

// The key of data that has no column `id`. Throws if there is a choice, or only free text.
std::vector<std::string> GuessKey(const Slice& sample, const KeyCandidates& candidates);

}  // namespace lakevec
