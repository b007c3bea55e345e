// Binary files of one matrix, whose rows are numbered.
#pragma once

#include <string_view>

#include "lakevec/ingest/input.h"
#include "lakevec/ingest/spool.h"

namespace lakevec {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// A NumPy array of numbers. One dimension is a single row. Takes either byte order, and C or
// Fortran layout.
Stream OpenNpy(const Source& file);

// `format` is fvecs, bvecs or ivecs: each row is its length as an int32, and then its elements.
Stream OpenVecs(const Source& file, std::string_view format);
// fvecs or bvecs, if the file is laid out as that, and otherwise empty.
std::string_view GuessVecs(const ByteSource& file);

}  // namespace lakevec
