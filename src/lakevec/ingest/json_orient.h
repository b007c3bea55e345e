// What a JSON file that is one object holds. The names are those of pandas's to_json.
#pragma once

#include <string_view>

namespace lakevec {

enum class JsonOrient {
  kRow,      // {"id": 1, "embedding": [...]}
  kWrapped,  // {"data": [{"id": 1, ...}, ...], ...}, as orient="table" is too
  kColumns,  // {"id": [1, ...], ...} or {"id": {"label": 1, ...}, ...}
  kIndex,    // {"label": {"id": 1, ...}, ...} or {"label": [0.5, ...], ...}
  kSplit,    // {"columns": ["id", ...], "index": ["label", ...], "data": [[1, ...], ...]}
};

// Throws kInvalidArgument if its rows cannot be told from its columns, and BadRow if it is
// malformed.
JsonOrient FindOrient(std::string_view object);

// The first character of an array's contents. Zero if `value` is not an array.
char FirstInside(std::string_view value);

}  // namespace lakevec
