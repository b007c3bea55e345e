// Counts what the process has done, for monitoring. Threads add to separate cache lines, so that
// counting causes no contention, and a reader sums those. Thread-safe.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace lakevec {

// engine/monitoring.cc gives these their public names.
enum class Counter {
  kSearches,
  kSearchNanos,
  kWrites,
  kWriteNanos,
  kRowsWritten,
  kErrors,
  kWarnings,
  kSnapshots,
  kLostRaces,
  kExpiredSnapshots,
  kRemoteRequests,
  kRemoteRetries,
  kRemoteBytesRead,
  kRemoteBytesWritten,
  kDiskCacheHits,
  kDiskCacheMisses,  // Keep it last, or change kCounters.
};

class Counters {
 public:
  static void Add(Counter counter, uint64_t amount = 1) {
    static std::atomic<size_t> threads = 0;
    thread_local const size_t own = threads++ % kStripes;
    Stripes()[own].values[static_cast<size_t>(counter)].fetch_add(amount,
                                                                  std::memory_order_relaxed);
  }

  static uint64_t Read(Counter counter) {
    uint64_t total = 0;
    for (const Stripe& stripe : Stripes())
      total += stripe.values[static_cast<size_t>(counter)].load(std::memory_order_relaxed);
    return total;
  }

 private:
  static constexpr size_t kCounters = static_cast<size_t>(Counter::kDiskCacheMisses) + 1;
  static constexpr size_t kStripes = 128;  // Any further threads share these.

  struct alignas(64) Stripe {
    std::array<std::atomic<uint64_t>, kCounters> values;
  };

  static std::array<Stripe, kStripes>& Stripes() {
    static std::array<Stripe, kStripes> stripes;
    return stripes;
  }
};

// Counts one call and the time that it takes, whether or not it succeeds.
class CountedCall {
 public:
  CountedCall(Counter calls, Counter nanos) : calls_(calls), nanos_(nanos) {}
  ~CountedCall() {
    Counters::Add(calls_);
    Counters::Add(nanos_, std::chrono::nanoseconds(Clock::now() - start_).count());
  }
  CountedCall(const CountedCall&) = delete;
  CountedCall& operator=(const CountedCall&) = delete;

 private:
  using Clock = std::chrono::steady_clock;

  const Counter calls_;
  const Counter nanos_;
  const Clock::time_point start_ = Clock::now();
};

}  // namespace lakevec
