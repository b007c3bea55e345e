#include "lakevec/base/context.h"

#include <algorithm>

#include <ctime>

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"
#include "lakevec/base/read_meter.h"
#include "lakevec/base/system.h"

namespace lakevec {

constexpr std::chrono::milliseconds kObservationInterval(50);
constexpr std::chrono::milliseconds kGrace(500);

// The steady clock as of the kernel's last tick, which is a few milliseconds ago at most. A search
// checks the time a dozen times, and this takes a fraction of the exact clock's time to read.
static std::chrono::steady_clock::time_point CoarseNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::steady_clock::time_point(std::chrono::seconds(now.tv_sec) +
                                               std::chrono::nanoseconds(now.tv_nsec));
}

// Runs a loop's only task as the pool would. A quick search has a dozen such loops.
static void RunHere(Context& context, const auto& task) {
  const Context::Scope scope(&context);
  context.Check();
  task();
}

Runtime& Runtime::Default() {
  static auto* const runtime =
      new Runtime{ThreadPool(AvailableCpus()), MemoryBudget(AvailableMemory() / 2)};
  return *runtime;
}

Context::Context(Observer observer, ThreadPool& pool, MemoryBudget& memory)
    : pool_(pool),
      memory_(memory),
      observer_(std::move(observer)),
      next_observation_(CoarseNow() + kObservationInterval) {}

Context*& Context::Current() {
  thread_local Context* current = nullptr;
  return current;
}

Context Context::WithGrace() {
  const auto may_go_on = [this](const Progress& /*progress*/) {
    Observe();
    const std::lock_guard lock(mutex_);
    return !cancelled_ || std::chrono::steady_clock::now() < cancelled_at_ + kGrace;
  };
  return {may_go_on, pool_, memory_};
}

void Context::Cancel() {
  const std::lock_guard lock(mutex_);
  if (!cancelled_.exchange(true)) cancelled_at_ = std::chrono::steady_clock::now();
}

void Context::Check() {
  Observe();
  if (cancelled_.load(std::memory_order_relaxed)) Fail(Errc::kCancelled, "interrupted");
}

void Context::Observe() {
  if (!observer_ || std::this_thread::get_id() != owner_ || cancelled_) return;
  const auto now = CoarseNow();
  if (now < next_observation_) return;
  next_observation_ = now + kObservationInterval;
  std::unique_lock lock(mutex_);
  Progress progress = progress_;
  if (follows_work_) progress.done = done_;
  // Some work is not foreseen, such as a search's second look at some rows.
  if (progress.total > 0) progress.done = std::min(progress.done, progress.total);
  lock.unlock();
  if (!observer_(progress)) Cancel();
}

void Context::BeginStage(std::string_view stage, uint64_t items, std::string_view noun,
                         uint64_t per_item) {
  const std::lock_guard lock(mutex_);
  progress_ = {stage, 0, items * per_item, noun, std::max<uint64_t>(per_item, 1)};
  done_ = 0;
  follows_work_ = true;
}

void Context::Expect(std::string_view stage, uint64_t total) {
  const std::lock_guard lock(mutex_);
  if (progress_.stage == stage) progress_.total = total;
}

void Context::BeginCount(std::string_view stage, uint64_t rows) {
  const std::lock_guard lock(mutex_);
  progress_ = {.stage = stage, .done = rows};
  follows_work_ = false;
}

void Context::RunOnPool(ThreadPool& pool, Context* context, size_t count,
                        const std::function<void(size_t)>& task) {
  const auto checked = [&, meter = ReadMeter::Current()](size_t i) {
    const ReadMeter::Scope metered(meter);
    const Scope scope(context);
    CheckCancellation();
    task(i);
  };
  pool.Run(count, checked, [context] {
    if (context != nullptr) context->Observe();
  });
}

void Context::ParallelFor(size_t count, const std::function<void(size_t)>& task) {
  if (count != 1) return RunOnPool(pool_, this, count, task);
  RunHere(*this, [&] { task(0); });
}

void Context::ParallelRanges(size_t count, size_t grain,
                             const std::function<void(size_t, size_t)>& task) {
  if (count > 0 && count <= grain) return RunHere(*this, [&] { task(0, count); });
  ParallelFor(CeilDiv(count, grain),
              [&](size_t i) { task(i * grain, std::min(count, (i + 1) * grain)); });
}

void Context::Warn(std::string warning) {
  const std::lock_guard lock(mutex_);
  warnings_.push_back(std::move(warning));
}

std::vector<std::string> Context::TakeWarnings() {
  const std::lock_guard lock(mutex_);
  return std::exchange(warnings_, {});
}

Context& CurrentOrDefault() {
  thread_local Context unwatched;
  return Context::Current() != nullptr ? *Context::Current() : unwatched;
}

void CheckCancellation() {
  if (Context* context = Context::Current()) context->Check();
}

void PauseAtRandom(std::chrono::milliseconds longest) {
  using std::chrono::steady_clock;
  const double share = Load<uint32_t>(RandomBytes(4).data()) * 0x1p-32;
  const auto end =
      steady_clock::now() + std::chrono::duration_cast<steady_clock::duration>(longest * share);
  for (auto now = steady_clock::now(); now < end; now = steady_clock::now()) {
    std::this_thread::sleep_until(std::min(end, now + kObservationInterval));
    CheckCancellation();
  }
}

void CleanUp(const std::function<void()>& tidy) noexcept try {
  if (Context::Current() == nullptr) return tidy();
  Context finishing = Context::Current()->WithGrace();
  const Context::Scope scope(&finishing);
  tidy();
} catch (...) {
  return;
}

}  // namespace lakevec
