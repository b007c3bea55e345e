#include "lakevec/base/periodic.h"

#include <pthread.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>

namespace lakevec {
namespace {

// While `holds` is above zero, no step starts and running steps are cancelled. These are counters
// rather than a lock, because a forked child could not release a lock that its parent took.
std::atomic<int> running_steps = 0;
std::atomic<int> holds = 0;

void HoldSteps() {
  ++holds;
  while (running_steps > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void InstallHooks() {
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork(HoldSteps, [] { --holds; }, [] { holds = running_steps = 0; });
    std::atexit(HoldSteps);
  });
}

}  // namespace

class Periodic::Runner {
 public:
  explicit Runner(const Periodic& owner) : owner_(owner), thread_([this] { Serve(); }) {}
  ~Runner() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    stopped_.notify_all();
    thread_.join();
  }

  bool inherited() const { return process_ != getpid(); }

 private:
  void Serve() {
    std::unique_lock lock(mutex_);
    while (!stopped_.wait_for(lock, owner_.pause_, [&] { return stopping_.load(); })) {
      lock.unlock();
      ++running_steps;
      if (holds == 0) RunStep();
      --running_steps;
      lock.lock();
    }
  }

  void RunStep() noexcept try {
    Context context([&](const Progress&) { return !stopping_ && holds == 0; }, owner_.runtime_);
    const Context::Scope scope(&context);
    owner_.step_(context);
  } catch (...) {
    return;
  }

  const Periodic& owner_;
  const pid_t process_ = getpid();
  std::mutex mutex_;  // Held to set `stopping_`.
  std::condition_variable stopped_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

Periodic::Periodic(std::chrono::milliseconds pause, Runtime& runtime, Step step)
    : pause_(pause), runtime_(runtime), step_(std::move(step)) {
  InstallHooks();
  runner_ = new Runner(*this);
}

Periodic::~Periodic() {
  if (!runner_.load()->inherited()) delete runner_.load();
}

void Periodic::Revive() {
  Runner* runner = runner_;
  if (!runner->inherited()) return;
  // The parent's runner is leaked, because its thread does not exist here and its lock may be held.
  auto* fresh = new Runner(*this);
  if (!runner_.compare_exchange_strong(runner, fresh)) delete fresh;
}

}  // namespace lakevec
