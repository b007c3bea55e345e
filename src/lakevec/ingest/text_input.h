#pragma once

#include "lakevec/ingest/input.h"
#include "lakevec/ingest/spool.h"

namespace lakevec {

// Reads CSV or JSON twice: first to learn from all rows how each column is written, so that no
// late row proves a guess wrong, and then as batches of text.
Stream OpenText(const Source& source, const ReadOptions& options);

}  // namespace lakevec
