// One column of a user's data to a type of the table's.
#pragma once

#include <optional>

#include "lakevec/ingest/input.h"

namespace lakevec {

enum class Role {
  kValue,
  kKey,
  kTypedKey,  // Text from a command line.
};

// Never changes a value, except that the elements of vectors and arrays round to float32. Where the
// data has types, text stays text and numbers stay numbers; but a vector may be text, and a UUID
// text or bytes. Throws BadRow for the fault of one row.
Column ConvertColumn(const Slice& slice, int column, const Field& field, Role role = Role::kValue);

// Whether a column holds lists of numbers, as such or as text.
VectorSort SortOfVectors(const Slice& slice, int column);

// The column called `name`, or else the only one that holds vectors.
int FindVectorColumn(const Slice& slice, const std::string& name);

// The commonest length among the first vectors. Empty if its type does not say and it has none.
std::optional<int64_t> VectorLength(const Slice& slice, int column);

}  // namespace lakevec
