// The Context that every operation receives. It gives access to the thread pool and the memory
// budget, and carries the call's cancellation flag, progress and warnings. All threads that work on
// one call share its Context.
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

// The resources that concurrent calls share.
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
  // The kind of item being counted. Empty if the work has no unit that a user would recognize.
  std::string_view noun = "rows";
  uint64_t per_item = 1;  // Units of `done` and `total` per item.
};

// The state of one call. All its threads may use it at once.
class Context {
 public:
  // Runs about every 50 ms, and only on the thread that made the context, where an interpreter
  // can handle its signals. Returns false to cancel the call. Must not throw.
  using Observer = std::function<bool(const Progress&)>;

  // Makes `context`, which may be null, this thread's current context while the scope lives.
  // Storage code is called from inside other libraries, which cannot pass it a Context, so it
  // checks the current one for cancellation.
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

  ThreadPool& pool() const { return pool_; }
  MemoryBudget& memory() const { return memory_; }
  size_t threads() const { return pool_.threads(); }

  // Returns a context on the same runtime, for a short step that should finish once it has begun.
  // Its progress is not shown, and it is cancelled only half a second after this context is.
  Context WithGrace();

  void Cancel();
  // Throws kCancelled if the call should stop. Cheap enough to call every few microseconds.
  void Check();

  // Starts a progress stage whose total is `items` * `per_item` units of Advance. `stage` and
  // `noun` are not copied, so they must be literals.
  void BeginStage(std::string_view stage, uint64_t items = 0, std::string_view noun = "rows",
                  uint64_t per_item = 1);
  // Sets the total units of work, if `stage` is the current stage.
  void Expect(std::string_view stage, uint64_t total);
  // Starts a stage whose progress is fixed at `rows`. Advance has no visible effect in it.
  void BeginCount(std::string_view stage, uint64_t rows);
  void Advance(uint64_t amount) { done_.fetch_add(amount, std::memory_order_relaxed); }

  // Runs task(0) to task(count - 1) in parallel, checking for cancellation before each.
  void ParallelFor(size_t count, const std::function<void(size_t)>& task);
  // Like ParallelFor, but calls task(begin, end) for pieces of [0, count) of at most `grain` items.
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
  // Only the `owner_` thread uses this.
  std::chrono::steady_clock::time_point next_observation_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<uint64_t> done_ = 0;
  std::mutex mutex_;  // Guards all below.
  Progress progress_;
  bool follows_work_ = true;
  std::chrono::steady_clock::time_point cancelled_at_;
  std::vector<std::string> warnings_;
};

// The functions below act on the thread's current context (see Context::Scope), if it has one.

// Returns the current context, or else one on the default runtime that is never cancelled.
Context& CurrentOrDefault();

void CheckCancellation();

// Sleeps for a random time below `longest`. Throws kCancelled if the call is cancelled meanwhile.
void PauseAtRandom(std::chrono::milliseconds longest);

// Runs `tidy` and ignores its failure. If the call is cancelled, `tidy` still gets the grace period
// of Context::WithGrace.
void CleanUp(const std::function<void()>& tidy) noexcept;

}  // namespace lakevec
