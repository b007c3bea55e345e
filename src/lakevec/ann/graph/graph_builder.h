// Builds a diskann payload: trains a product quantizer, links a Vamana graph, and writes the nodes
// in breadth-first order. Unlike an IVF build, it holds all of the vectors in memory.
#pragma once

#include "lakevec/ann/core/index_rows.h"
#include "lakevec/base/byte_source.h"

namespace lakevec {

// `rows` must not be empty. Throws kOutOfMemory if the build does not fit the memory limit or
// GraphOptions::memory_budget. Returns the ordinals of the strays: see core/stray_rows.h.
std::vector<uint32_t> BuildGraph(Context& context, const IndexRows& rows,
                                 const BuildOptions& options, ByteSink& sink);

}  // namespace lakevec
