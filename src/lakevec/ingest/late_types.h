// The first batch of typed input may not tell a column's type, because it has only nulls, empty
// lists or empty dicts there. This looks for the type in the batches and files that follow.
#pragma once

#include <span>

#include "lakevec/ingest/rows/input.h"

namespace lakevec {

// `sample` is the first slice of inputs[0].reader. Replaces each such column of it with nulls of
// the type that later rows have. It holds no more than the memory budget's lookahead of those rows.
void AddLateTypes(std::span<const Input> inputs, InputSlice& sample);

}  // namespace lakevec
