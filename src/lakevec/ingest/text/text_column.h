// Converts a column of CSV or JSON cells to a table's type, including nested types, whose cells are
// JSON.
#pragma once

#include "lakevec/columns/columns.h"
#include "lakevec/ingest/text/survey.h"

namespace lakevec {

// Throws BadRow for a value that `field`'s type cannot hold without loss. If `is_key`, a value that
// would print differently, as 007 would in an integer column, is refused too. Vectors are returned
// as lists, and their length is not checked.
Column ParseColumn(const Column& text, const Field& field, const TextStyle& style, bool is_key);

}  // namespace lakevec
