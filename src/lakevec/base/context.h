// What every call is given: threads, the memory budget, a way to be stopped and to report.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string_view>
#include <thread>

#include "lakevec/base/memory.h"
#include "lakevec/base/thread_pool.h"

namespace lakevec {

// Resources that calls share.
struct Runtime {
  ThreadPool pool;
  MemoryBudget memory;

  // All of the machine's CPUs and half of its memory. Never destroyed.
  static Runtime& Default();
};

struct Progress {
  std::string_view stage;  // Empty before the first stage.
  uint64_t done = 0;
  uint64_t total = 0;  // Zero if unknown.
};

// The state of one call. All its threads may use it at once.
class Context {
 public:
  // Runs about every 50 ms, and only on the thread that made the context, where an interpreter
  // can handle its signals. Returns false to cancel the call. Must not throw.
  using Observer = std::function<bool(const Progress&)>;

  explicit Context(Observer observer = nullptr, Runtime& runtime = Runtime::Default())
      : Context(std::move(observer), runtime.pool, runtime.memory) {}
  Context(Observer observer, ThreadPool& pool, MemoryBudget& memory);

  MemoryBudget& memory() const { return memory_; }
  size_t threads() const { return pool_.threads(); }

  // A context on the same runtime, for a step that must finish once it has begun.
  Context WithoutCancellation() const { return Context(nullptr, pool_, memory_); }

  void Cancel() { cancelled_ = true; }
  // Throws kCancelled if the call should stop. Cheap enough to call every few microseconds.
  void Check();

  // `stage` must be a literal.
  void BeginStage(std::string_view stage, uint64_t total = 0);
  // A stage that stays at `rows`, whatever the work within it reports.
  void BeginCount(std::string_view stage, uint64_t rows);
  void Advance(uint64_t amount) { done_.fetch_add(amount, std::memory_order_relaxed); }

  // Runs task(0) to task(count - 1) in parallel, checking for cancellation before each.
  void ParallelFor(size_t count, const std::function<void(size_t)>& task);
  // The same over [0, count) cut into task(begin, end) of `grain` items.
  void ParallelRanges(size_t count, size_t grain, const std::function<void(size_t, size_t)>& task);

 private:
  void Observe();

  ThreadPool& pool_;
  MemoryBudget& memory_;
  const Observer observer_;
  const std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point next_observation_;  // Used by the owner alone.
  std::atomic<bool> cancelled_ = false;
  std::atomic<uint64_t> done_ = 0;
  std::mutex mutex_;  // Guards all below.
  Progress progress_;
  bool follows_work_ = true;
};

}  // namespace lakevec
