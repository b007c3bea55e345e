// Opens a payload of any index type. The type is read from the payload's first bytes, not from the
// table's options, since a small level may be ivf-flat whatever type the table asks for.
#pragma once

#include <cstdint>
#include <memory>

#include "lakevec/ann/core/index.h"

namespace lakevec {

// Reads the payload's header and model, and returns the Index subclass for its type. The index
// keeps `source`, and reads the rest on demand. `ordinals` is the number of rows in the data files
// that the payload covers, so every row id in it must be smaller. Throws kCorrupt for a damaged
// payload, and kUnsupported for an unknown format version.
std::shared_ptr<Index> OpenIndex(std::shared_ptr<const ByteSource> source, uint32_t ordinals);

}  // namespace lakevec
