#pragma once

#include <memory>

#include "lakevec/base/byte_source.h"
#include "lakevec/ingest/input.h"

namespace lakevec {

// Decodes as many row groups at once as the call has threads and room for.
Stream OpenParquet(std::shared_ptr<const ByteSource> source);

}  // namespace lakevec
