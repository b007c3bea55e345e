#pragma once

#include "lakevec/ingest/survey.h"
#include "lakevec/table/columns/columns.h"

namespace lakevec {

// Reads a column of text as `field`'s type, without loss. A key is also refused if it would print
// differently, as 007 would. Vectors come as lists of any length. Throws BadRow.
Column ParseColumn(const Column& text, const Field& field, const TextStyle& style, bool is_key);

}  // namespace lakevec
