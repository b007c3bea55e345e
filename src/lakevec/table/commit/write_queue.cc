#include "lakevec/table/commit/write_queue.h"

#include <algorithm>

namespace lakevec {
namespace {

constexpr size_t kMostBytesInGroup = 16 << 20;
constexpr std::chrono::milliseconds kQueueCheckInterval(50);

}  // namespace

bool WriteQueue::Join(Context& context, const Write& write) {
  std::unique_lock lock(mutex_);
  waiting_.push_back(write);
  const auto is_waiting = [&] { return std::ranges::count(waiting_, write) > 0; };
  const auto is_taken = [&] { return std::ranges::count(taken_, write) > 0; };
  const auto may_go = [&] { return is_waiting() ? !has_leader_ : !is_taken(); };
  while (!group_ended_.wait_for(lock, kQueueCheckInterval, may_go)) {
    lock.unlock();
    try {
      context.Check();
    } catch (const Error&) {
      lock.lock();
      if (std::erase(waiting_, write) > 0) throw;
      if (group_ended_.wait_for(lock, 10 * kQueueCheckInterval, may_go)) return false;
      Fail(Errc::kOutcomeUnknown, "interrupted while another thread was committing the rows");
    }
    lock.lock();
  }
  if (std::erase(waiting_, write) == 0) return false;
  return has_leader_ = true;
}

std::vector<WriteQueue::Write> WriteQueue::TakeGroup(const Write& own) {
  const std::lock_guard lock(mutex_);
  taken_ = {own};
  size_t bytes = own->bytes;
  for (Write& write : std::exchange(waiting_, {})) {
    // A repeat must wait until it can see whether the first has landed.
    const bool is_repeat = write->commit_id && std::ranges::count(taken_, write->commit_id,
                                                                  &QueuedWrite::commit_id) > 0;
    if (is_repeat || write->definition != own->definition ||
        bytes + write->bytes > kMostBytesInGroup) {
      waiting_.push_back(std::move(write));
    } else {
      bytes += taken_.emplace_back(std::move(write))->bytes;
    }
  }
  return taken_;
}

void WriteQueue::EndGroup() {
  {
    const std::lock_guard lock(mutex_);
    taken_.clear();
    has_leader_ = false;
  }
  group_ended_.notify_all();
}

}  // namespace lakevec
