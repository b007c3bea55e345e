// A page cache for a remote file that gets many small reads, such as a graph index. Thread-safe.
#pragma once

#include "lakevec/base/byte_source.h"
#include "lakevec/base/memory.h"

namespace lakevec {

// Wraps `file` so that reads of up to 64 KiB are served from pages cached in `memory`. Larger reads
// go straight to the file. `memory` must outlive the result.
std::shared_ptr<const ByteSource> PagedSource(const std::shared_ptr<const ByteSource>& file,
                                              MemoryBudget& memory);

}  // namespace lakevec
