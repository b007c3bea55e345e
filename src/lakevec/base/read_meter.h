// Counts the ranged reads of one call, and its uses of the cache. Reads come from deep inside other
// libraries, so the meter is found through the thread; Context passes it on to the threads of a
// parallel loop. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace lakevec {

class ReadMeter {
 public:
  // While it lives, this thread's reads go to `meter`, which may be null.
  class Scope {
   public:
    explicit Scope(ReadMeter* meter) : outer_(std::exchange(Current(), meter)) {}
    ~Scope() { Current() = outer_; }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    ReadMeter* outer_;
  };

  static ReadMeter*& Current() {
    thread_local ReadMeter* current = nullptr;
    return current;
  }

  static void Count(uint64_t requests, uint64_t bytes) {
    if (ReadMeter* meter = Current()) {
      meter->requests_ += requests;
      meter->bytes_ += bytes;
    }
  }

  static void CountLookup(bool hit) {
    if (ReadMeter* meter = Current()) ++(hit ? meter->cache_hits_ : meter->cache_misses_);
  }

  uint64_t cache_hits() const { return cache_hits_; }
  uint64_t cache_misses() const { return cache_misses_; }
  uint64_t requests() const { return requests_; }
  uint64_t bytes() const { return bytes_; }

 private:
  std::atomic<uint64_t> requests_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<uint64_t> cache_hits_ = 0;
  std::atomic<uint64_t> cache_misses_ = 0;
};

}  // namespace lakevec
