#include "lakevec/base/memory.h"

#include "lakevec/base/error.h"
#include "lakevec/base/read_meter.h"
#include "lakevec/base/system.h"
#include "lakevec/base/text.h"

namespace lakevec {
namespace {

size_t CacheCeiling(const MemoryBudget& budget) {
  return budget.limit() - budget.ShareFor(share::kHeadroom);
}

// Evicted values leave holes in the heap, which the large buffers of work cannot use, since those
// are mapped afresh. So the holes are given back once they add up. It must outlive the values.
class Trimmer {
 public:
  explicit Trimmer(const MemoryBudget& budget) : budget_(budget) {}
  ~Trimmer() {
    constexpr size_t kLeastWorthTrimming = 4 << 20;
    if (freed() < std::max(kLeastWorthTrimming, budget_.ShareFor(share::kHeapHoles))) return;
    freed() = 0;
    TrimHeap();
  }
  Trimmer(const Trimmer&) = delete;
  Trimmer& operator=(const Trimmer&) = delete;

  // Since the last trim. There is one heap, whatever the number of budgets.
  static std::atomic<size_t>& freed() {
    static std::atomic<size_t> bytes = 0;
    return bytes;
  }

 private:
  const MemoryBudget& budget_;
};

}  // namespace

void MemoryBudget::set_limit(size_t limit) {
  const Trimmer trimmer(*this);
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
  return reserved_ + cached_ + 2 * lookahead() <= CacheCeiling(*this);
}

void MemoryBudget::EvictToFit(Evicted& evicted) {
  size_t reprieves = filled_.size();  // Bounded, or busy readers could keep every slot alive.
  while (reserved_ + cached_ > CacheCeiling(*this) && !filled_.empty()) {
    CacheSlot& slot = *filled_.front();
    if (reprieves > 0 && slot.used_.exchange(false)) {
      --reprieves;
      filled_.splice(filled_.end(), filled_, filled_.begin());
      continue;
    }
    const std::lock_guard lock(slot.mutex_);
    evicted.push_back(std::move(slot.value_));
    Trimmer::freed() += slot.bytes_;
    cached_ -= std::exchange(slot.bytes_, 0);
    filled_.pop_front();
  }
}

Reservation::Reservation(MemoryBudget& budget, size_t bytes, std::string_view purpose)
    : budget_(budget), bytes_(bytes) {
  const Trimmer trimmer(budget);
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
  Trimmer::freed() += bytes_;
  budget_->cached_ -= bytes_;
  budget_->filled_.erase(place_);
}

bool CacheSlot::filled() {
  const std::lock_guard lock(mutex_);
  return value_ != nullptr;
}

std::shared_ptr<const void> CacheSlot::Peek() {
  const std::lock_guard lock(mutex_);
  used_.store(true, std::memory_order_relaxed);
  if (value_) ReadMeter::CountLookup(true);
  return value_;
}

void CacheSlot::Fill(MemoryBudget& budget, std::shared_ptr<const void> value, size_t bytes) {
  ReadMeter::CountLookup(false);
  const Trimmer trimmer(budget);
  MemoryBudget::Evicted evicted;
  const std::lock_guard budget_lock(budget.mutex_);
  place_ = budget.filled_.insert(budget.filled_.end(), this);
  budget_ = &budget;
  bytes_ = bytes;
  budget.cached_ += bytes;
  {
    const std::lock_guard lock(mutex_);
    value_ = std::move(value);
  }
  budget.EvictToFit(evicted);
}

}  // namespace lakevec
