// What the tile kernels share. Each turns a tile's shape into template arguments, so that it can
// keep its sums in registers.
#pragma once

#include "lakevec/simd/tile.h"

namespace lakevec {
namespace {

// Calls body<count>(). `count` must be from 1 to kMost.
template <size_t kMost, typename Body>
inline void WithCount(size_t count, Body body) {
  if (count == kMost) {
    body.template operator()<kMost>();
  } else if constexpr (kMost > 1) {
    WithCount<kMost - 1>(count, body);
  }
}

// A scan reads each line once. On AMD, a non-temporal prefetch keeps such lines from pushing the
// centroids out of the second-level cache, which saves a tenth of a small
// batch. Intel documents it as filling only the first-level cache, which is too small for a list.
[[gnu::always_inline]] inline void PrefetchForOneUse(const void* line) {
#if defined(__x86_64__)
  if (__builtin_cpu_is("amd")) return __builtin_prefetch(line, 0, 0);
#endif
  __builtin_prefetch(line, 0, 2);
}

// Prefetches Tile::ahead in `steps` equal steps.
class Lookahead {
 public:
  Lookahead(const Tile& tile, size_t steps)
      : next_(tile.ahead),
        end_(tile.ahead + tile.ahead_lines * kLineBytes),
        each_(tile.ahead_lines == 0
                  ? 0
                  : static_cast<uint32_t>(tile.ahead_lines - 1) / static_cast<uint32_t>(steps) +
                        1) {}

  void Step() {
    for (size_t i = 0; i < each_ && next_ < end_; ++i, next_ += kLineBytes)
      PrefetchForOneUse(next_);
  }

 private:
  const uint8_t* next_;
  const uint8_t* end_;
  size_t each_;
};

// The query's codes for one group. The groups after the last are the bands' lane sums.
inline int32_t FourCodes(const TileQuery& query, size_t group) {
  int32_t four = 0;
  __builtin_memcpy(&four, query.codes + group * kGroupDims, kGroupDims);
  return four;
}

}  // namespace
}  // namespace lakevec
