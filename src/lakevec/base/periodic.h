// Runs a step again and again on a thread of its own, and ignores its failures. A step that is
// running when the process forks or exits is cancelled and awaited, so it leaves no lock held.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

#include "lakevec/base/context.h"

namespace lakevec {

class Periodic {
 public:
  using Step = std::function<void(Context&)>;

  // Waits for `pause` before each run of `step`. `runtime` must outlive this object.
  Periodic(std::chrono::milliseconds pause, Runtime& runtime, Step step);
  ~Periodic();
  Periodic(const Periodic&) = delete;
  Periodic& operator=(const Periodic&) = delete;

  // Starts the thread again if this is a forked child. Cheap, and thread-safe.
  void Revive();

 private:
  class Runner;

  const std::chrono::milliseconds pause_;
  Runtime& runtime_;
  const Step step_;
  std::atomic<Runner*> runner_;
};

}  // namespace lakevec
