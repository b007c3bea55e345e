// The objects behind the C interface's opaque handles, and the helpers that every entry point is
// built from. An entry point runs inside Guard, which turns exceptions into error codes, and calls
// the engine through Invoke, which supplies the Context and delivers the warnings.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "lakevec/engine/dataset.h"
#include "lakevec/lakevec.h"

namespace lakevec::c {

// The state behind a lakevec_task. Streams share it, since they may outlive the task's handle.
struct TaskState {
  std::optional<ThreadPool> pool;  // Empty if the task's calls use the runtime's threads.
  std::atomic<bool> cancelled = false;
  std::mutex mutex;  // Guards `work`.
  lakevec_work work{};
};

// Passes warnings to the host's handler, or else to standard error. Copies share the handler's
// state, and the last one releases it.
class WarningSink {
 public:
  explicit WarningSink(const lakevec_warning_handler& handler);

  void Warn(const std::string& warning) const;

 private:
  void (*warn_)(void* state, const char* message);
  std::shared_ptr<void> state_;
};

// What a lakevec_place gives to its handle, and the handle to its splits and streams.
struct Environment {
  std::shared_ptr<Runtime> runtime;
  WarningSink warnings;
};

// An engine object and the environment that it runs in. The object may hold cached data that is
// charged to the runtime's memory budget, so it is declared last, to be destroyed first.
template <typename T>
struct WithEnvironment {
  Environment environment;
  T value;
};

// The Context of one C call, or of one pull from a stream. When it ends, it adds the work recorded
// in `explanation()` to the task's counters.
class OperationScope {
 public:
  // `task` may be null. Throws kCancelled if the task has been cancelled already.
  OperationScope(const Environment& environment, const std::shared_ptr<TaskState>& task);
  ~OperationScope();
  OperationScope(const OperationScope&) = delete;
  OperationScope& operator=(const OperationScope&) = delete;

  Context& context() { return context_; }
  Explanation& explanation() { return explanation_; }

  // Delivers the result's warnings, and returns its value.
  template <typename T>
  T Take(engine::Result<T>&& result) const {
    for (const std::string& warning : result.warnings) warnings_.Warn(warning);
    return std::move(result.value);
  }

 private:
  WarningSink warnings_;
  std::shared_ptr<TaskState> task_;
  Context context_;
  Explanation explanation_;
};

// A null handle gives the process-wide runtime.
std::shared_ptr<Runtime> RuntimeOf(const lakevec_runtime* runtime);
// A null handle gives null.
std::shared_ptr<TaskState> TaskOf(const lakevec_task* task);

// Calls subject.method(context, arguments...), delivers its warnings, and returns its value.
template <typename Subject, typename Method, typename... Arguments>
auto Invoke(const WithEnvironment<Subject>& subject, const lakevec_task* task, Method method,
            const Arguments&... arguments) {
  OperationScope scope(subject.environment, TaskOf(task));
  return scope.Take((subject.value.*method)(scope.context(), arguments...));
}

// Like Invoke, for a method whose last parameter is an Explanation. The search's work is measured
// only if there is a task to count it.
template <typename Subject, typename Method, typename... Arguments>
auto InvokeSearch(const WithEnvironment<Subject>& subject, const lakevec_task* task, Method method,
                  const Arguments&... arguments) {
  OperationScope scope(subject.environment, TaskOf(task));
  return scope.Take((subject.value.*method)(scope.context(), arguments...,
                                            task != nullptr ? &scope.explanation() : nullptr));
}

// Fills `error`, which may be null, from the exception being handled. Returns its code.
int ReportCurrentError(lakevec_error* error) noexcept;

// Runs `body`, and returns LAKEVEC_OK or the code of what it threw.
template <typename Body>
int Guard(lakevec_error* error, Body body) noexcept try {
  body();
  return LAKEVEC_OK;
} catch (...) {
  return ReportCurrentError(error);
}

// Dereferences a required argument. Throws kInvalidArgument, with its `name`, if it is null.
template <typename T>
T& Need(T* pointer, const char* name) {
  Require(pointer != nullptr, "{} is NULL", name);
  return *pointer;
}

// Guards `body`, and stores what it returns in `*out`. A null `out` fails before `body` runs.
template <typename T, typename Body>
int Give(T* out, lakevec_error* error, Body body) noexcept {
  return Guard(error, [&] {
    T& result = Need(out, "out");
    result = body();
  });
}

struct BuffersDeleter {
  void operator()(lakevec_buffers* buffers) const { lakevec_buffers_free(buffers); }
};
using Buffers = std::unique_ptr<lakevec_buffers, BuffersDeleter>;
Buffers ToBuffers(std::vector<std::string> strings);

// Like Give, for a body that returns one string or a vector of them.
template <typename Body>
int GiveBuffers(lakevec_buffers** out, lakevec_error* error, Body body) noexcept {
  return Give(out, error, [&] { return ToBuffers({body()}).release(); });
}

}  // namespace lakevec::c

// NOLINTBEGIN(readability-identifier-naming)
struct lakevec_runtime {
  std::shared_ptr<lakevec::Runtime> value;
};
struct lakevec_task {
  std::shared_ptr<lakevec::c::TaskState> value;
};
struct lakevec_table : lakevec::c::WithEnvironment<lakevec::engine::Dataset> {};
struct lakevec_pages : lakevec::c::WithEnvironment<lakevec::engine::PageStream> {
  std::mutex mutex;  // Guards `value`, since threads may share any handle.
};
struct lakevec_splits : lakevec::c::WithEnvironment<lakevec::engine::OpenSplits> {};
struct lakevec_worker : lakevec::c::WithEnvironment<lakevec::engine::Worker> {
  // lakevec_worker_vector_field lends pointers into these.
  std::optional<lakevec::VectorField> field = value.vector_field();
  std::string metric{field ? lakevec::MetricName(field->metric) : ""};
};
// NOLINTEND(readability-identifier-naming)
