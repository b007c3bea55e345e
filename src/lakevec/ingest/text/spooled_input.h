// Gives random access to input that comes from a pipe or is compressed, by copying it to a
// temporary file. Memory use therefore does not grow with the input.
#pragma once

#include <string>

#include "lakevec/io/spool.h"

namespace lakevec {

// Reads a pipe or a device to its end. "-" is standard input.
ByteSourcePtr SpoolPipe(const std::string& path);

// Unpacks gzip, zstd or bzip2, recognised by its magic bytes. Returns any other `source` as it is.
ByteSourcePtr Decompressed(const ByteSourcePtr& source);

}  // namespace lakevec
