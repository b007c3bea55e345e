// Makes the writes of one handle take turns. Commits are safe without it, as between processes; it
// only spares threads the work of losing races to each other.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "lakevec/base/context.h"

namespace lakevec {

class WriteMutex {
 public:
  // Returns false, without the mutex, if the holder has waited a second for its input: that input
  // may itself be waiting for the caller. The caller then goes ahead as a rival writer would.
  bool Lock(Context& context);
  void Unlock();

  // Says whether this thread is waiting for a caller's data. Does nothing unless it is the holder.
  void SetAwaitingInput(bool awaiting);

 private:
  using Clock = std::chrono::steady_clock;

  std::timed_mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::atomic<Clock::time_point> awaiting_input_since_ = Clock::time_point::max();
};

}  // namespace lakevec
