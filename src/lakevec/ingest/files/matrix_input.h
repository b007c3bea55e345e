// Reads the binary matrix formats: NumPy's .npy, and the .fvecs family of ANN benchmarks. Each
// yields one column of vectors, and the row numbers serve as keys.
#pragma once

#include <string_view>

#include "lakevec/ingest/rows/input.h"
#include "lakevec/ingest/text/spooled_input.h"

namespace lakevec {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// A NumPy array of numbers. One dimension is a single row. Takes either byte order, and C or
// Fortran layout.
InputBatches OpenNpy(const ByteSourcePtr& file);

// `format` is fvecs, bvecs or ivecs: each row is its length as an int32, and then its elements.
InputBatches OpenVecs(const ByteSourcePtr& file, std::string_view format);
// fvecs or bvecs, if the file is laid out as that, and otherwise empty.
std::string_view GuessVecs(const ByteSource& file);

}  // namespace lakevec
