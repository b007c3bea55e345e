#pragma once

#include "lakevec/base/byte_source.h"
#include "lakevec/base/memory.h"

namespace lakevec {

// `file`, read in pages that stay in the cache: for a remote file that gets many small reads.
// `memory` must outlive it.
std::shared_ptr<const ByteSource> PagedSource(const std::shared_ptr<const ByteSource>& file,
                                              MemoryBudget& memory);

}  // namespace lakevec
