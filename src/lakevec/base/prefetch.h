// Software prefetching, for loops that visit rows scattered through memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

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

// Loads a long range into the second-level cache a slice at a time, between steps of other work,
// since a burst of prefetches would stall that work.
class GradualPrefetch {
 public:
  GradualPrefetch() = default;
  GradualPrefetch(std::span<const std::byte> bytes, size_t steps)
      : rest_(bytes), slice_(std::min(bytes.size() / steps + kCacheLine, kMostBytesPerStep)) {}

  void Step() {
    const size_t bytes = std::min(slice_, rest_.size());
    for (size_t at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(&rest_[at], 0, 2);
    rest_ = rest_.subspan(bytes);
  }

 private:
  static constexpr size_t kMostBytesPerStep = 96 * kCacheLine;

  std::span<const std::byte> rest_;
  size_t slice_ = 0;
};

}  // namespace lakevec
