#pragma once

#include "lakevec/ann/core/index_rows.h"
#include "lakevec/base/byte_source.h"

namespace lakevec {

// Writes a diskann payload of at least one row. Unlike an IVF build, it holds all of the vectors.
void BuildGraph(Context& context, const IndexRows& rows, const BuildOptions& options,
                ByteSink& sink);

}  // namespace lakevec
