#pragma once

#include <string_view>

#include "lakevec/base/byte_source.h"
#include "lakevec/ingest/input.h"

namespace lakevec {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Reads a NumPy array of numbers as a bare matrix. One dimension is a single row. Takes either
// byte order, and C or Fortran layout.
Stream OpenNpy(const Blob& file);

}  // namespace lakevec
