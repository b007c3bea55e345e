// The AVX-512 tile kernel compiled against SIMDe's portable intrinsics, so that kernels_test.cc can
// check it on a CPU without AVX-512.
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>

#include "lakevec/simd/tile_vnni_inl.h"

namespace lakevec {

void ScoreTileEmulatedVnni(const TileQuery* queries, size_t query_count, const Tile& tile,
                           float* scores, size_t stride, uint64_t* passed) {
  ScoreTileVnni(queries, query_count, tile, scores, stride, passed);
}

}  // namespace lakevec
