// A REST server takes no new schema, but a list of changes, which it applies to whatever schema is
// then its latest.
#pragma once

#include <string>

#include "lakevec/format/schema.h"

namespace lakevec {

// The changes that make `next` of `old`, as a JSON array. Throws kUnsupported unless they only add,
// rename or drop columns, and set or remove options.
std::string EncodeSchemaChanges(const Schema& old, const Schema& next);

// Whether `found` has all that `next` changes in `old`, whatever else it has.
bool ShowsSchemaChanges(const Schema& found, const Schema& old, const Schema& next);

}  // namespace lakevec
