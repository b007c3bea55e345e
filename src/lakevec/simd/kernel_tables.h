// Declares the kernel table of each instruction set. Each is defined in a file that is compiled
// with that set's flags. Such a file must not call inline functions that other files share,
// including the standard library's: the linker could keep that file's copy for all callers, even on
// a CPU that cannot run it.
#pragma once

#include "lakevec/simd/kernels.h"

namespace lakevec {

extern const Kernels kPortableKernels;
extern const Kernels kNeonKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512BwKernels;
extern const Kernels kAvx512Kernels;

}  // namespace lakevec
