// Software prefetching, for loops that visit rows scattered through memory.
#pragma once

#include <algorithm>
#include <cstddef>

namespace lakevec {

inline constexpr size_t kCacheLine = 64;

// Starts loading the first cache lines of a row, so that the misses of several rows overlap. The
// hardware prefetcher fetches the rest of a long row.
inline void Prefetch(const void* row, size_t bytes) {
  constexpr size_t kMostBytes = 8 * kCacheLine;
  const size_t last = std::min(bytes - 1, kMostBytes);
  for (size_t at = 0; at < last; at += kCacheLine)
    __builtin_prefetch(static_cast<const char*>(row) + at);
  __builtin_prefetch(static_cast<const char*>(row) + last);
}

}  // namespace lakevec
