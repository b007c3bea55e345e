// Fork-join parallelism. The caller works on its own loop beside the pool's threads, so loops may
// nest and may be started from any number of threads. A forked child gets fresh threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace lakevec {

class ThreadPool {
 public:
  static constexpr size_t kMaxThreads = 1024;

  // Returns `threads`, or throws kInvalidArgument if a user may not ask for that many.
  static size_t Checked(int64_t threads);

  // `threads` counts the caller. The others start when they are first needed.
  explicit ThreadPool(size_t threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  size_t threads() const { return threads_; }
  void set_threads(size_t threads) { threads_ = threads; }

  // Runs task(0) to task(count - 1) and returns when none is running. The first exception skips the
  // tasks not yet started and is rethrown here. While the caller waits for other threads to finish,
  // it calls `idle` every 20 ms. `idle` must not throw.
  void Run(size_t count, const std::function<void(size_t)>& task,
           const std::function<void()>& idle);

 private:
  class Workers;
  Workers& WorkersOfThisProcess();

  std::atomic<size_t> threads_;
  std::atomic<Workers*> workers_;
};

}  // namespace lakevec
