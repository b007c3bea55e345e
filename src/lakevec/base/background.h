// Work on a thread of its own, which no call waits for. Work that is under way when the process
// forks or exits is cancelled and awaited, so it leaves no lock held and delays nothing for long.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>

#include "lakevec/base/context.h"
#include "lakevec/base/error.h"

namespace lakevec {

// Runs a step whenever it is asked to. Thread-safe.
class BackgroundTask {
 public:
  using Step = std::function<void(Context&)>;

  BackgroundTask();
  // Cancels the step, and waits for it.
  ~BackgroundTask();
  BackgroundTask(const BackgroundTask&) = delete;
  BackgroundTask& operator=(const BackgroundTask&) = delete;

  // Runs `step` after `delay`, and after any step that is running. It takes the place of one that
  // is waiting. `pool` and `memory` must outlive this object.
  void Request(ThreadPool& pool, MemoryBudget& memory, Step step,
               std::chrono::milliseconds delay = {});
  // Whether a step is running or waiting. In a forked child, the parent's steps are gone.
  bool is_busy();
  // The last failure of a step, unless it has been taken. Being cancelled is no failure.
  std::optional<Error> TakeFailure();

 private:
  class Runner;
  Runner& RunnerOfThisProcess();

  std::atomic<Runner*> runner_;
};

// Runs `work` on threads that yield to the process's others, and returns when it is done. It gets a
// context of its own, since a thread's priority cannot be raised again.
void RunAtLowPriority(Context& context, const std::function<void(Context&)>& work);

}  // namespace lakevec
