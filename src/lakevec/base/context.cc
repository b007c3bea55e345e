#include "lakevec/base/context.h"

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"
#include "lakevec/base/read_meter.h"
#include "lakevec/base/system.h"

namespace lakevec {

constexpr std::chrono::milliseconds kObservationInterval(50);

Runtime& Runtime::Default() {
  static auto* const runtime =
      new Runtime{ThreadPool(AvailableCpus()), MemoryBudget(AvailableMemory() / 2)};
  return *runtime;
}

Context::Context(Observer observer, ThreadPool& pool, MemoryBudget& memory)
    : pool_(pool),
      memory_(memory),
      observer_(std::move(observer)),
      next_observation_(std::chrono::steady_clock::now() + kObservationInterval) {}

void Context::Check() {
  Observe();
  if (cancelled_.load(std::memory_order_relaxed)) Fail(Errc::kCancelled, "interrupted");
}

void Context::Observe() {
  if (!observer_ || std::this_thread::get_id() != owner_ || cancelled_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_observation_) return;
  next_observation_ = now + kObservationInterval;
  std::unique_lock lock(mutex_);
  const Progress progress{progress_.stage, follows_work_ ? done_.load() : progress_.done,
                          progress_.total};
  lock.unlock();
  if (!observer_(progress)) Cancel();
}

void Context::BeginStage(std::string_view stage, uint64_t total) {
  const std::lock_guard lock(mutex_);
  progress_ = {.stage = stage, .total = total};
  done_ = 0;
  follows_work_ = true;
}

void Context::BeginCount(std::string_view stage, uint64_t rows) {
  const std::lock_guard lock(mutex_);
  progress_ = {.stage = stage, .done = rows};
  follows_work_ = false;
}

void Context::ParallelFor(size_t count, const std::function<void(size_t)>& task) {
  const auto checked = [&, meter = ReadMeter::Current()](size_t i) {
    const ReadMeter::Scope scope(meter);
    Check();
    task(i);
  };
  pool_.Run(count, checked, [this] { Observe(); });
}

void Context::ParallelRanges(size_t count, size_t grain,
                             const std::function<void(size_t, size_t)>& task) {
  ParallelFor(CeilDiv(count, grain),
              [&](size_t i) { task(i * grain, std::min(count, (i + 1) * grain)); });
}

}  // namespace lakevec
