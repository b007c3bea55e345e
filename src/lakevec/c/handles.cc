#include "lakevec/c/handles.h"

#include <algorithm>
#include <cstdio>

#include "lakevec/c/arguments.h"
#include "lakevec/engine/monitoring.h"
#include "lakevec/engine/settings.h"
#include "lakevec/engine/support.h"

namespace lakevec::c {
namespace {

static_assert(static_cast<int>(Errc::kInvalidArgument) == LAKEVEC_INVALID_ARGUMENT &&
              static_cast<int>(Errc::kInternal) == LAKEVEC_INTERNAL);

struct OwnedBuffers : lakevec_buffers {
  std::vector<std::string> strings;
  std::vector<lakevec_bytes> views;
};

// A message that does not fit is cut between two characters, so that it stays valid UTF-8.
int Fill(lakevec_error* error, Errc code, std::string_view message) {
  if (error == nullptr) return static_cast<int>(code);
  size_t size = std::min(message.size(), sizeof(error->message) - 1);
  while (size > 0 && size < message.size() && !StartsCharacter(message[size])) --size;
  *std::copy_n(message.begin(), size, error->message) = '\0';
  return error->code = static_cast<int>(code);
}

void PrintWarning(void* /*state*/, const char* message) {
  std::fprintf(stderr, "lakevec: warning: %s\n", message);
}

void ReleaseNothing(void* /*state*/) {}

}  // namespace

WarningSink::WarningSink(const lakevec_warning_handler& handler)
    : warn_(handler.warn != nullptr ? handler.warn : PrintWarning),
      state_(handler.state, handler.release != nullptr ? handler.release : ReleaseNothing) {}

void WarningSink::Warn(const std::string& warning) const {
  warn_(state_.get(), Printable(warning).c_str());
}

OperationScope::OperationScope(const Environment& environment,
                               const std::shared_ptr<TaskState>& task)
    : warnings_(environment.warnings),
      task_(task),
      context_(
          task ? Context::Observer([this](const Progress&) { return !task_->cancelled; }) : nullptr,
          task && task->pool ? *task->pool : environment.runtime->pool,
          environment.runtime->memory) {
  if (task && task->cancelled) context_.Cancel();
  context_.Check();
}

OperationScope::~OperationScope() {
  if (!task_) return;
  const std::lock_guard lock(task_->mutex);
  lakevec_work& work = task_->work;
  for (const SearchStep& step : explanation_.steps) {
    work.rows_scanned += step.work.rows_scanned;
    work.bytes_read += step.bytes;
    work.cache_hits += step.cache_hits;
    work.cache_misses += step.cache_misses;
  }
}

std::shared_ptr<Runtime> RuntimeOf(const lakevec_runtime* runtime) {
  if (runtime != nullptr) return runtime->value;
  return {std::shared_ptr<void>(), &Runtime::Default()};  // It owns nothing.
}

std::shared_ptr<TaskState> TaskOf(const lakevec_task* task) {
  return task != nullptr ? task->value : nullptr;
}

int ReportCurrentError(lakevec_error* error) noexcept try {
  const Error current = CurrentError();
  return Fill(error, current.code(), Printable(current.what()));
} catch (...) {
  return Fill(error, Errc::kOutOfMemory, "the system is out of memory");
}

Buffers ToBuffers(std::vector<std::string> strings) {
  auto buffers = std::make_unique<OwnedBuffers>();
  buffers->strings = std::move(strings);
  for (const std::string& bytes : buffers->strings) {
    buffers->views.push_back({bytes.c_str(), bytes.size()});
  }
  buffers->items = buffers->views.data();
  buffers->count = buffers->views.size();
  return Buffers(buffers.release());
}

}  // namespace lakevec::c

using namespace lakevec;
using namespace lakevec::c;

int32_t lakevec_abi_version() { return LAKEVEC_ABI_VERSION; }

const char* lakevec_version() { return LAKEVEC_VERSION; }

void lakevec_buffers_free(lakevec_buffers* buffers) { delete static_cast<OwnedBuffers*>(buffers); }

int lakevec_runtime_new(size_t threads, uint64_t memory_limit, lakevec_runtime** out,
                        lakevec_error* error) {
  return Guard(error, [&] {
    auto& result = Need(out, "out");
    result = new lakevec_runtime{std::shared_ptr<Runtime>(
        new Runtime{ThreadPool(threads > 0 ? ThreadPool::Checked(static_cast<int64_t>(threads))
                                           : AvailableCpus()),
                    MemoryBudget(memory_limit > 0 ? memory_limit : AvailableMemory() / 2)})};
  });
}

uint64_t lakevec_runtime_cached_bytes(const lakevec_runtime* runtime) {
  uint64_t bytes = 0;
  Guard(nullptr, [&] { bytes = RuntimeOf(runtime)->memory.cached_bytes(); });
  return bytes;
}

void lakevec_runtime_free(lakevec_runtime* runtime) { delete runtime; }

int lakevec_counters(const lakevec_runtime* runtime, lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error, [&] { return engine::CountersToJson(*RuntimeOf(runtime)); });
}

int lakevec_set_disk_cache(const char* folder, uint64_t size, lakevec_error* error) {
  return Guard(error, [&] {
    engine::SettingsChange change{.cache_folder = UnlessNull(folder).value_or("")};
    if (folder != nullptr) change.cache_size = size;
    engine::Configure(change);
  });
}

int lakevec_task_new(size_t threads, lakevec_task** out, lakevec_error* error) {
  return Guard(error, [&] {
    auto& result = Need(out, "out");
    const auto task = std::make_shared<TaskState>();
    if (threads > 0) task->pool.emplace(ThreadPool::Checked(static_cast<int64_t>(threads)));
    result = new lakevec_task{task};
  });
}

void lakevec_task_cancel(lakevec_task* task) {
  if (task != nullptr) task->value->cancelled = true;
}

void lakevec_task_free(lakevec_task* task) { delete task; }

void lakevec_task_work(const lakevec_task* task, lakevec_work* out) {
  if (task == nullptr || out == nullptr) return;
  const std::lock_guard lock(task->value->mutex);
  WriteSizedStruct(task->value->work, out);
}
