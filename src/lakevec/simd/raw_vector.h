// The one name of this layer that most others need. It has a header of its own so that a change to
// the kernels does not recompile them all.
#pragma once

namespace lakevec {

// The address of float32 values that may be unaligned, as they are inside a mapped file.
using RawVector = const void*;

}  // namespace lakevec
