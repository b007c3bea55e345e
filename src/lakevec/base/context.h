// What every call is given: threads, the memory budget, a way to be stopped and to report.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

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
  uint64_t total = 0;              // Zero if unknown.
  std::string_view noun = "rows";  // What the user would count; empty if there is no such thing.
  uint64_t per_item = 1;           // Of `done`, for each of those.
};

// The state of one call. All its threads may use it at once.
class Context {
 public:
  // Runs about every 50 ms, and only on the thread that made the context, where an interpreter
  // can handle its signals. Returns false to cancel the call. Must not throw.
  using Observer = std::function<bool(const Progress&)>;

  // Storage is reached from inside other libraries, so it finds its call through the thread. While
  // a scope lives, this thread's waits end when `context`, which may be null, is cancelled.
  class Scope {
   public:
    explicit Scope(Context* context) : outer_(std::exchange(Current(), context)) {}
    ~Scope() { Current() = outer_; }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Context* outer_;
  };
  static Context*& Current();

  explicit Context(Observer observer = nullptr, Runtime& runtime = Runtime::Default())
      : Context(std::move(observer), runtime.pool, runtime.memory) {}
  Context(Observer observer, ThreadPool& pool, MemoryBudget& memory);

  MemoryBudget& memory() const { return memory_; }
  size_t threads() const { return pool_.threads(); }

  // A context on the same runtime, for a short step that should finish once it has begun. Its
  // progress is not shown, and it goes on for half a second after this one is cancelled.
  Context WithGrace();

  void Cancel();
  // Throws kCancelled if the call should stop. Cheap enough to call every few microseconds.
  void Check();

  // `stage` and `noun` must be literals. The stage has `items` * `per_item` of work.
  void BeginStage(std::string_view stage, uint64_t items = 0, std::string_view noun = "rows",
                  uint64_t per_item = 1);
  // Gives the total, if that is the current stage.
  void Expect(std::string_view stage, uint64_t total);
  // A stage that stays at `rows`, whatever the work within it reports.
  void BeginCount(std::string_view stage, uint64_t rows);
  void Advance(uint64_t amount) { done_.fetch_add(amount, std::memory_order_relaxed); }

  // Runs task(0) to task(count - 1) in parallel, checking for cancellation before each.
  void ParallelFor(size_t count, const std::function<void(size_t)>& task);
  // The same over [0, count) cut into task(begin, end) of `grain` items.
  void ParallelRanges(size_t count, size_t grain, const std::function<void(size_t, size_t)>& task);
  // ParallelFor on any pool. `context`, which may be null, is the current one in every task.
  static void RunOnPool(ThreadPool& pool, Context* context, size_t count,
                        const std::function<void(size_t)>& task);

  // Records something that the user should know although the call goes on. The engine hands the
  // warnings to the front end with the call's result.
  void Warn(std::string warning);
  std::vector<std::string> TakeWarnings();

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
  std::chrono::steady_clock::time_point cancelled_at_;
  std::vector<std::string> warnings_;
};

// These belong to the thread's current context, if it has one.

// Otherwise one on the default runtime, which is never cancelled.
Context& CurrentOrDefault();

void CheckCancellation();

// Sleeps for a random time below `longest`.
void PauseAtRandom(std::chrono::milliseconds longest);

// Runs `tidy`, even though the call is cancelled, and ignores its failure.
void CleanUp(const std::function<void()>& tidy) noexcept;

}  // namespace lakevec
