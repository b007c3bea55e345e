#include "lakevec/base/memory.h"

#include "lakevec/base/error.h"
#include "lakevec/base/memory_charge.h"
#include "lakevec/base/read_meter.h"
#include "lakevec/base/system.h"
#include "lakevec/base/text.h"

namespace lakevec {
namespace {

// The bytes that the cache may hold while work has `reserved` bytes.
size_t CacheRoom(const MemoryBudget& budget, size_t reserved) {
  // Arrow's allocator keeps tens of megabytes whatever the limit, so the cache leaves that much
  // more. A tiny limit cannot hold in any case, and keeps its cache.
  constexpr size_t kAllocatorSlack = 40 << 20;
  const size_t ceiling = budget.limit() - budget.ShareFor(share::kHeadroom);
  const size_t slack = std::min(ceiling, kAllocatorSlack);
  const size_t most = std::max(slack, ceiling - slack);
  const size_t room = most - std::min(most, reserved);
  // Charges never take the last quarter. Without it, a read would parse a footer for each column.
  const size_t least = std::min(room, most / 4);
  return room - std::min(MemoryCharge::total(), room - least);
}

// On destruction, returns the heap's free pages to the system if enough has been evicted. Evicted
// values leave holes in the heap that large work buffers cannot reuse, since those are mapped
// separately. Declare a HeapTrimmer before the list of evicted values, so that they are freed
// first.
class HeapTrimmer {
 public:
  explicit HeapTrimmer(const MemoryBudget& budget) : budget_(budget) {}
  ~HeapTrimmer() {
    constexpr size_t kLeastWorthTrimming = 4 << 20;
    if (freed() < std::max(kLeastWorthTrimming, budget_.ShareFor(share::kHeapHoles))) return;
    freed() = 0;
    TrimHeap();
  }
  HeapTrimmer(const HeapTrimmer&) = delete;
  HeapTrimmer& operator=(const HeapTrimmer&) = delete;

  // Bytes freed since the last trim. The count is global because all budgets share one heap.
  static std::atomic<size_t>& freed() {
    static std::atomic<size_t> bytes = 0;
    return bytes;
  }

 private:
  const MemoryBudget& budget_;
};

}  // namespace

void MemoryBudget::set_limit(size_t limit) {
  const HeapTrimmer trimmer(*this);
  Evicted evicted;
  const std::lock_guard lock(mutex_);
  limit_ = limit;
  EvictToFit(evicted);
}

size_t MemoryBudget::cached_bytes() const {
  const std::lock_guard lock(mutex_);
  return cached_;
}

bool MemoryBudget::has_room() const {
  const std::lock_guard lock(mutex_);
  return cached_ + 2 * lookahead() <= CacheRoom(*this, reserved_);
}

void MemoryBudget::EvictToFit(Evicted& evicted) {
  size_t reprieves = filled_.size();  // Bounded, or busy readers could keep every slot alive.
  while (cached_ > CacheRoom(*this, reserved_) && !filled_.empty()) {
    CacheSlot& slot = *filled_.front();
    if (reprieves > 0 && slot.used_.exchange(false)) {
      --reprieves;
      filled_.splice(filled_.end(), filled_, filled_.begin());
      continue;
    }
    const std::lock_guard lock(slot.mutex_);
    evicted.push_back(std::move(slot.value_));
    slot.filled_ = false;
    HeapTrimmer::freed() += slot.bytes_;
    cached_ -= std::exchange(slot.bytes_, 0);
    filled_.pop_front();
  }
}

Reservation::Reservation(MemoryBudget& budget, size_t bytes, std::string_view purpose)
    : budget_(budget), bytes_(bytes) {
  const HeapTrimmer trimmer(budget);
  MemoryBudget::Evicted evicted;
  const std::lock_guard lock(budget.mutex_);
  if (bytes > budget.limit() || budget.reserved_ > budget.limit() - bytes) {
    Fail(Errc::kOutOfMemory,
         "{} needs {}, but the memory limit is {} and {} is in use; raise the limit", purpose,
         FormatBytes(bytes), FormatBytes(budget.limit()), FormatBytes(budget.reserved_));
  }
  budget.reserved_ += bytes;
  budget.EvictToFit(evicted);
}

Reservation::~Reservation() {
  const std::lock_guard lock(budget_.mutex_);
  budget_.reserved_ -= bytes_;
}

CacheSlot::~CacheSlot() {
  if (budget_ == nullptr) return;
  const std::lock_guard lock(budget_->mutex_);
  if (bytes_ == 0) return;
  HeapTrimmer::freed() += bytes_;
  budget_->cached_ -= bytes_;
  budget_->filled_.erase(place_);
}

std::shared_ptr<const void> CacheSlot::Peek() {
  const std::lock_guard lock(mutex_);
  used_.store(true, std::memory_order_relaxed);
  if (value_) ReadMeter::CountLookup(true);
  return value_;
}

void CacheSlot::Fill(MemoryBudget& budget, std::shared_ptr<const void> value, size_t bytes) {
  ReadMeter::CountLookup(false);
  const HeapTrimmer trimmer(budget);
  MemoryBudget::Evicted evicted;
  const std::lock_guard budget_lock(budget.mutex_);
  place_ = budget.filled_.insert(budget.filled_.end(), this);
  budget_ = &budget;
  bytes_ = bytes;
  budget.cached_ += bytes;
  {
    const std::lock_guard lock(mutex_);
    value_ = std::move(value);
    filled_ = true;
  }
  budget.EvictToFit(evicted);
}

}  // namespace lakevec
