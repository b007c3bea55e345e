// Software prefetching, for loops that visit rows scattered through memory.
#pragma once

#include <algorithm>
#include <cstddef>

namespace lakevec {

// Starts loading the first cache lines of a row, so that the misses of several rows overlap. The
// hardware prefetcher fetches the rest of a long row.
inline void Prefetch(const void* row, size_t bytes) {
  constexpr size_t kLine = 64;
  constexpr size_t kMostBytes = 8 * kLine;
  const size_t last = std::min(bytes - 1, kMostBytes);
  for (size_t at = 0; at < last; at += kLine)
    __builtin_prefetch(static_cast<const char*>(row) + at);
  __builtin_prefetch(static_cast<const char*>(row) + last);
}

}  // namespace lakevec
