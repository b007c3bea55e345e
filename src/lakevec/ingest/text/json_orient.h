// Tells how a JSON file that consists of a single object arranges its rows. The names of the
// arrangements follow the `orient` argument of pandas's to_json.
#pragma once

#include <string_view>
#include <vector>

#include "lakevec/ingest/text/json_value.h"

namespace lakevec {

enum class JsonOrient {
  kRow,      // {"id": 1, "embedding": [...]}
  kWrapped,  // {"data": [{"id": 1, ...}, ...], ...}, as orient="table" is too
  kColumns,  // {"id": [1, ...], ...} or {"id": {"label": 1, ...}, ...}
  kIndex,    // {"label": {"id": 1, ...}, ...} or {"label": [0.5, ...], ...}
  kSplit,    // {"columns": ["id", ...], "index": ["label", ...], "data": [[1, ...], ...]}
};

inline bool IsArrayOfObjects(const JsonItem& item) { return FirstInside(item.value) == '{'; }

// The members of an object of any size. It stops after kMaxColumns + 1, which is enough to tell
// that they cannot be columns.
std::vector<JsonItem> LeadingMembers(std::string_view object);

// `members` are the LeadingMembers of the file's object. Throws kInvalidArgument if its rows cannot
// be told from its columns, and BadRow if it is malformed.
JsonOrient FindOrient(const std::vector<JsonItem>& members);

}  // namespace lakevec
