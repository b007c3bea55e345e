// What is behind the C interface's opaque types, and the guard that every entry point runs in.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "lakevec/lakevec.h"
#include "lakevec/search/worker.h"

namespace lakevec::c {

struct Task {
  std::optional<ThreadPool> pool;
  std::atomic<bool> cancelled = false;
  std::mutex mutex;  // Guards `work`.
  lakevec_work work{};
};

// Cached values are charged to the runtime, so whatever may hold any comes after it in a struct.
template <typename T>
struct Handle {
  std::shared_ptr<Runtime> runtime;
  std::shared_ptr<T> value;
};

// One call, or one pull from a stream.
class Call {
 public:
  Call(const std::shared_ptr<Runtime>& runtime, const std::shared_ptr<Task>& task);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  Context& context() { return context_; }
  // Null without a task to count for.
  Explanation* explanation() { return task_ ? &explanation_ : nullptr; }

 private:
  std::shared_ptr<Task> task_;
  Context context_;
  Context::Scope scope_{&context_};
  Explanation explanation_;
};

std::shared_ptr<Runtime> RuntimeOf(const lakevec_runtime* runtime);
std::shared_ptr<Task> TaskOf(const lakevec_task* task);

// Fills `error`, which may be null, from the exception being handled. Returns its code.
int Report(lakevec_error* error) noexcept;

template <typename Body>
int Guard(lakevec_error* error, Body body) noexcept try {
  body();
  return LAKEVEC_OK;
} catch (...) {
  return Report(error);
}

template <typename T>
T& Need(T* pointer, const char* name) {
  Require(pointer != nullptr, "{} is NULL", name);
  return *pointer;
}

struct BuffersDeleter {
  void operator()(lakevec_buffers* buffers) const { lakevec_buffers_free(buffers); }
};
using Buffers = std::unique_ptr<lakevec_buffers, BuffersDeleter>;
Buffers ToBuffers(std::vector<std::string> strings);

}  // namespace lakevec::c

// NOLINTBEGIN(readability-identifier-naming)
struct lakevec_runtime {
  std::shared_ptr<lakevec::Runtime> value;
};
struct lakevec_task {
  std::shared_ptr<lakevec::c::Task> value;
};
struct lakevec_table : lakevec::c::Handle<lakevec::Table> {};
struct lakevec_worker : lakevec::c::Handle<lakevec::Worker> {};
struct lakevec_splits : lakevec::c::Handle<const lakevec::Version> {};
// NOLINTEND(readability-identifier-naming)
