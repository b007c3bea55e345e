// Opens a CSV or JSON file. The file is read twice: the first pass infers each column's type from
// all rows, so that no late row can contradict it, and the second yields the cells as string
// columns.
#pragma once

#include "lakevec/ingest/rows/input.h"
#include "lakevec/ingest/text/spooled_input.h"

namespace lakevec {

// Runs the first pass before it returns.
InputBatches OpenText(const ByteSourcePtr& source, const ReadOptions& options);

}  // namespace lakevec
