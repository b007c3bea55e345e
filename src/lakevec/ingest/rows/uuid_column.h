// Converts UUIDs between their text and their 16 bytes, so that either form can be written to a
// column that stores the other.
#pragma once

#include "lakevec/columns/columns.h"

namespace lakevec {

// Gives the UUIDs in a column, at any depth, the form that `type` has in their place: text or
// bytes. Strings count as UUIDs where `type` has bytes and all of them are a UUID's text. Other
// values stay.
Column ConvertUuids(const Column& column, const DataType& type);

}  // namespace lakevec
