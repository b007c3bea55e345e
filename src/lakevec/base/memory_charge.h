// Counts memory that can be neither refused nor evicted, such as the metadata of a table's files,
// so that the cache makes way for it. Unlike a Reservation (memory.h), a charge never fails and
// needs no budget: all budgets share one heap, and each leaves room for every charge. Thread-safe.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

namespace lakevec {

// A cache evicts for it when it is next filled, or when work next reserves.
class MemoryCharge {
 public:
  explicit MemoryCharge(size_t bytes) : bytes_(bytes) { total_ += bytes_; }
  ~MemoryCharge() { total_ -= bytes_; }
  MemoryCharge(const MemoryCharge&) = delete;
  MemoryCharge& operator=(const MemoryCharge&) = delete;

  static size_t total() { return total_; }

 private:
  static inline std::atomic<size_t> total_ = 0;
  size_t bytes_;
};

// As std::make_shared. The object's own size and `more_bytes` are charged for as long as it lives.
template <typename T, typename... Args>
std::shared_ptr<T> MakeCharged(size_t more_bytes, Args&&... args) {
  struct Charged {
    explicit Charged(size_t bytes, Args&&... inner)
        : charge(bytes), value(std::forward<Args>(inner)...) {}

    MemoryCharge charge;
    T value;
  };
  const auto charged =
      std::make_shared<Charged>(sizeof(T) + more_bytes, std::forward<Args>(args)...);
  return {charged, &charged->value};
}

}  // namespace lakevec
