#include "lakevec/table/commit/commit_lock.h"

#include <thread>

namespace lakevec {
namespace {

constexpr std::chrono::seconds kLongestWaitWithoutCommit(2);

// A wait in the kernel could be neither cancelled nor bounded, so this polls.
bool AwaitLock(Context& context, const Store& store, FolderLock& lock,
               std::chrono::milliseconds poll) {
  if (lock.TryLock()) return true;
  for (int64_t seen = -1, latest = store.snapshots().HintedLatestId(); latest != seen;
       seen = std::exchange(latest, store.snapshots().HintedLatestId())) {
    for (int64_t left = kLongestWaitWithoutCommit / poll; left > 0; --left) {
      context.Check();
      std::this_thread::sleep_for(poll);
      if (lock.TryLock()) return true;
    }
  }
  return false;
}

}  // namespace

std::unique_ptr<FolderLock> TakeCommitLock(Context& context, const Store& store) {
  // Only the writer that holds `next` tries for the lock itself. So one that has just released that
  // cannot take it again ahead of one that was waiting.
  const auto next = store.files().OpenLock(store.Path("schema"));
  auto lock = store.files().OpenLock(store.root());
  const bool has_turn = next && lock &&
                        AwaitLock(context, store, *next, std::chrono::milliseconds(5)) &&
                        AwaitLock(context, store, *lock, std::chrono::milliseconds(1));
  return has_turn ? std::move(lock) : nullptr;
}

}  // namespace lakevec
