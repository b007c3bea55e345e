#if defined(__x86_64__)

#include <immintrin.h>

#include "lakevec/simd/highway_table_inl.h"
#include "lakevec/simd/kernel_tables.h"
#include "lakevec/simd/tile_vnni_inl.h"

namespace lakevec {

static_assert(HWY_TARGET == HWY_AVX3);

const Kernels kAvx512Kernels = HighwayKernels("avx512", ScoreTileVnni);

}  // namespace lakevec

#endif
