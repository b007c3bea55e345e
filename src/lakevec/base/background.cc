#include "lakevec/base/background.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

namespace lakevec {
namespace {

// On a busy CPU such a thread gets a tenth of the time, so it still ends, and frees its locks.
constexpr int kBackgroundNiceness = 10;

// While `holds` is above zero, no step starts and running steps are cancelled. These are counters
// rather than a lock, because a forked child could not release a lock that its parent took.
std::atomic<int> running_steps = 0;
std::atomic<int> holds = 0;

void HoldSteps() {
  ++holds;
  while (running_steps > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void InstallHooks() {
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork(HoldSteps, [] { --holds; }, [] { holds = running_steps = 0; });
    std::atexit(HoldSteps);
  });
}

}  // namespace

// Its thread lives only while there is a step to run.
class BackgroundTask::Runner {
 public:
  struct Job {
    ThreadPool* pool;
    MemoryBudget* memory;
    Step step;
    std::chrono::steady_clock::time_point start;
  };

  void Stop() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    std::thread thread = std::move(thread_);
    lock.unlock();
    changed_.notify_all();
    if (thread.joinable()) thread.join();
  }

  bool inherited() const { return process_ != getpid(); }
  bool is_busy() const { return is_busy_; }

  void Request(Job job) {
    InstallHooks();
    const std::lock_guard lock(mutex_);
    if (stopping_) return;
    next_ = std::move(job);
    if (is_busy_) return changed_.notify_all();
    if (thread_.joinable()) thread_.join();
    thread_ = std::thread([this] { Serve(); });
    is_busy_ = true;
  }

  std::optional<Error> TakeFailure() {
    const std::lock_guard lock(mutex_);
    return std::exchange(failure_, std::nullopt);
  }

 private:
  void Serve() {
    std::unique_lock lock(mutex_);
    while (next_ && !stopping_) {
      if (const auto start = next_->start; start > std::chrono::steady_clock::now()) {
        changed_.wait_until(lock, start);
        continue;
      }
      Job job = std::move(*std::exchange(next_, std::nullopt));
      lock.unlock();
      ++running_steps;
      const bool was_held = holds > 0;
      std::optional<Error> failure = was_held ? std::nullopt : Run(job);
      const bool is_held = was_held || holds > 0;
      --running_steps;
      lock.lock();
      if (failure) failure_ = std::move(failure);
      // A step that a fork has kept from finishing starts again once that is over.
      job.start = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
      if (is_held && !next_) next_ = std::move(job);
    }
    is_busy_ = false;
  }

  std::optional<Error> Run(const Job& job) const noexcept {
    try {
      Context context([&](const Progress&) { return !stopping_ && holds == 0; }, *job.pool,
                      *job.memory);
      const Context::Scope scope(&context);
      job.step(context);
      return std::nullopt;
    } catch (...) {
      return stopping_ || holds > 0 ? std::nullopt : std::optional(CurrentError());
    }
  }

  const pid_t process_ = getpid();
  std::mutex mutex_;  // Guards all below. The flags can be read without it.
  std::condition_variable changed_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> is_busy_ = false;
  std::optional<Job> next_;
  std::optional<Error> failure_;
  std::thread thread_;
};

BackgroundTask::BackgroundTask() : runner_(new Runner) {}

BackgroundTask::~BackgroundTask() {
  Runner* runner = runner_;
  if (runner->inherited()) return;
  runner->Stop();
  delete runner;
}

BackgroundTask::Runner& BackgroundTask::RunnerOfThisProcess() {
  Runner* current = runner_;
  if (!current->inherited()) return *current;
  // The parent's runner is leaked, because its thread does not exist here and its lock may be held.
  auto fresh = std::make_unique<Runner>();
  return runner_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

void BackgroundTask::Request(ThreadPool& pool, MemoryBudget& memory, Step step,
                             std::chrono::milliseconds delay) {
  RunnerOfThisProcess().Request(
      {&pool, &memory, std::move(step), std::chrono::steady_clock::now() + delay});
}

bool BackgroundTask::is_busy() { return RunnerOfThisProcess().is_busy(); }

std::optional<Error> BackgroundTask::TakeFailure() { return RunnerOfThisProcess().TakeFailure(); }

void RunAtLowPriority(Context& context, const std::function<void(Context&)>& work) {
  // The pool's threads inherit the priority of the one that starts them.
  ThreadPool pool(std::max<size_t>(1, context.threads() / 2));
  Context own(nullptr, pool, context.memory());
  std::future<void> done = std::async(std::launch::async, [&] {
    setpriority(PRIO_PROCESS, 0,
                getpriority(PRIO_PROCESS, 0) + kBackgroundNiceness);  // Of this thread.
    const Context::Scope scope(&own);
    work(own);
  });
  try {
    while (done.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready)
      context.Check();
  } catch (...) {
    own.Cancel();
    done.wait();
    throw;
  }
  done.get();
}

}  // namespace lakevec
