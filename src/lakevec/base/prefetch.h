// Software prefetching, for loops that visit rows scattered through memory.
#pragma once

#include <algorithm>
#include <cstddef>

namespace lakevec {

inline constexpr size_t kCacheLine = 64;

// GCC takes a function that only prefetches to have no effect, and removes the calls to it. The
// empty statement counts as an effect.
inline void PrefetchLine(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

// Starts loading the first cache lines of a row, so that the misses of several rows overlap. The
// hardware prefetcher fetches the rest of a long row.
inline void Prefetch(const void* row, size_t bytes) {
  constexpr size_t kMostBytes = 8 * kCacheLine;
  const size_t last = std::min(bytes - 1, kMostBytes);
  for (size_t at = 0; at < last; at += kCacheLine) PrefetchLine(static_cast<const char*>(row) + at);
  PrefetchLine(static_cast<const char*>(row) + last);
}

}  // namespace lakevec
