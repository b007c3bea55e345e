#include "lakevec/table/commit/write_mutex.h"

namespace lakevec {

bool WriteMutex::Lock(Context& context) {
  constexpr std::chrono::seconds kLongestInputWait(1);
  while (!mutex_.try_lock_for(std::chrono::milliseconds(50))) {
    context.Check();
    if (awaiting_input_since_.load() < Clock::now() - kLongestInputWait) return false;
  }
  holder_ = std::this_thread::get_id();
  return true;
}

void WriteMutex::Unlock() {
  SetAwaitingInput(false);
  holder_ = std::thread::id();
  mutex_.unlock();
}

void WriteMutex::SetAwaitingInput(bool awaiting) {
  if (holder_ != std::this_thread::get_id()) return;
  awaiting_input_since_ = awaiting ? Clock::now() : Clock::time_point::max();
}

}  // namespace lakevec
