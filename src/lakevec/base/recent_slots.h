// A place for each of the last few keys that were asked for. It suits cached values (memory.h) that
// depend on a request, since their owner cannot embed a Cached<T> for every possible key.
#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

namespace lakevec {

// Thread-safe.
template <typename Key, typename Slot, size_t kCapacity = 64>
class RecentSlots {
 public:
  // Returns the key's slot, which is a new one if the key is not among the last kCapacity.
  std::shared_ptr<Slot> operator[](const Key& key) {
    std::shared_ptr<Slot> dropped;  // Its values are freed after the lock is released.
    const std::lock_guard lock(mutex_);
    const auto known = std::ranges::find(slots_, key, &Entry::first);
    if (known != slots_.end()) {
      slots_.splice(slots_.begin(), slots_, known);
    } else {
      slots_.emplace_front(key, std::make_shared<Slot>());
    }
    if (slots_.size() > kCapacity) {
      dropped = std::move(slots_.back().second);
      slots_.pop_back();
    }
    return slots_.front().second;
  }

 private:
  using Entry = std::pair<Key, std::shared_ptr<Slot>>;

  std::mutex mutex_;        // Guards `slots_`.
  std::list<Entry> slots_;  // The most recent is first.
};

}  // namespace lakevec
