#include "lakevec/base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "lakevec/base/error.h"
#include "lakevec/base/system.h"

namespace lakevec {
namespace {

// Waking a thread takes tens of microseconds, which is as long as a step of a small search. So in a
// pool with no more threads than CPUs, a thread polls for this long before it sleeps, which spans
// the gap between one quick search and the next. It yields meanwhile, since other threads may want
// its CPU.
constexpr std::chrono::microseconds kPollingTime(300);

void PollBriefly(const auto& is_ready) {
  const auto end = std::chrono::steady_clock::now() + kPollingTime;
  while (!is_ready() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

// The number of forks between the first process and this one. It tells a child from its parent
// without the system call that getpid makes.
size_t ForkDepth() {
  static std::atomic<size_t> depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

// One call of ThreadPool::Run. Pool threads that join the caller in it are its helpers.
struct ParallelLoop {
  const std::function<void(size_t)>& task;
  const size_t count;
  size_t vacancies;                 // Helpers that may still join. Guarded by Workers::mutex_.
  std::atomic<size_t> helpers = 0;  // Helpers at work. Changed only under Workers::mutex_.
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;  // Written by whoever sets `failed`.

  void Work() noexcept {
    for (size_t i = next++; i < count && !failed; i = next++) {
      try {
        task(i);
      } catch (...) {
        if (!failed.exchange(true)) failure = std::current_exception();
      }
    }
  }
};

}  // namespace

// The pool's threads and their queue of loops. A forked child must make its own.
class ThreadPool::Workers {
 public:
  ~Workers() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    loop_posted_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  bool inherited() const { return fork_depth_ != ForkDepth(); }

  void Run(ParallelLoop& loop, size_t most_threads, const std::function<void()>& idle) {
    std::unique_lock lock(mutex_);
    const size_t wanted = loop.vacancies;
    demand_ += wanted;
    Grow(std::min(demand_, most_threads));
    open_.push_back(&loop);
    const bool polls = may_poll();
    lock.unlock();
    ++loops_posted_;
    loop_posted_.notify_all();
    loop.Work();
    const auto done = [&] { return loop.helpers == 0; };
    if (polls) PollBriefly(done);
    lock.lock();
    std::erase(open_, &loop);
    while (!helper_left_.wait_for(lock, std::chrono::milliseconds(20), done)) {
      lock.unlock();
      idle();
      lock.lock();
    }
    demand_ -= wanted;
  }

 private:
  bool may_poll() const { return threads_.size() < cpus_; }

  void Grow(size_t size) try {
    while (threads_.size() < size) threads_.emplace_back([this] { Serve(); });
  } catch (const std::system_error&) {
    return;  // The system has no more threads, and callers do the work themselves.
  }

  void Serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      if (open_.empty() && may_poll()) {
        const size_t seen = loops_posted_;
        lock.unlock();
        PollBriefly([&] { return loops_posted_ != seen; });
        lock.lock();
      }
      // A wait without a deadline would need GCC 12's libstdc++, which RHEL 9 lacks. Before glibc
      // 2.30, the steady clock's last deadline overflows on conversion, and the wait would spin.
      loop_posted_.wait_until(lock, std::chrono::system_clock::time_point::max(),
                              [&] { return stopping_ || !open_.empty(); });
      if (stopping_) return;
      ParallelLoop& loop = *open_.front();
      ++loop.helpers;
      if (--loop.vacancies == 0) std::erase(open_, &loop);
      lock.unlock();
      loop.Work();
      lock.lock();
      std::erase(open_, &loop);
      if (--loop.helpers == 0) helper_left_.notify_all();
    }
  }

  const size_t fork_depth_ = ForkDepth();
  const size_t cpus_ = AvailableCpus();
  std::atomic<size_t> loops_posted_ = 0;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable loop_posted_;
  std::condition_variable helper_left_;
  std::vector<ParallelLoop*> open_;
  std::vector<std::thread> threads_;
  size_t demand_ = 0;  // The helpers that all running loops could use.
  bool stopping_ = false;
};

size_t ThreadPool::Checked(int64_t threads) {
  Require(threads >= 1 && std::cmp_less_equal(threads, kMaxThreads),
          "threads is {}; it must be from 1 to {}", threads, kMaxThreads);
  return threads;
}

ThreadPool::ThreadPool(size_t threads) : threads_(threads), workers_(new Workers) {}

ThreadPool::~ThreadPool() {
  if (!workers_.load()->inherited()) delete workers_.load();
}

ThreadPool::Workers& ThreadPool::WorkersOfThisProcess() {
  Workers* current = workers_;
  if (!current->inherited()) return *current;
  // The parent's Workers is leaked, because its threads do not exist here and its lock may be held.
  auto fresh = std::make_unique<Workers>();
  return workers_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

void ThreadPool::Run(size_t count, const std::function<void(size_t)>& task,
                     const std::function<void()>& idle) {
  const size_t workers = std::min(count, threads());
  if (workers <= 1) {
    for (size_t i = 0; i < count; ++i) task(i);
    return;
  }
  ParallelLoop loop{.task = task, .count = count, .vacancies = workers - 1};
  WorkersOfThisProcess().Run(loop, threads() - 1, idle);
  if (loop.failure) std::rethrow_exception(loop.failure);
}

}  // namespace lakevec
