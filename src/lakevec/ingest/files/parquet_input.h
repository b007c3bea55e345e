// Reads a user's Parquet file as a stream of batches, in the file's order.
#pragma once

#include <memory>

#include "lakevec/base/byte_source.h"
#include "lakevec/ingest/rows/input.h"

namespace lakevec {

// Decodes several row groups in parallel, as far as the current Context's threads and memory allow.
InputBatches OpenParquet(std::shared_ptr<const ByteSource> source);

}  // namespace lakevec
