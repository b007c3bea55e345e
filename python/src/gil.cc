#include "gil.h"

#include <nanobind/nanobind.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace lakevec::python {
namespace {

// A call that is blocked in the system, as on a pipe, must not keep the process from ending.
constexpr std::chrono::seconds kLongestWaitAtExit(5);

std::atomic<uint64_t> main_thread = 0;
std::atomic<bool> exiting = false;
std::atomic<int> threads_in_engine = 0;
thread_local bool in_engine = false;

// Sets whether this thread counts as inside the engine, and returns the previous value.
bool SetInEngine(bool now) {
  if (now != in_engine) threads_in_engine += now ? 1 : -1;
  return std::exchange(in_engine, now);
}

void StopCalls() {
  exiting = true;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitAtExit;
  while (threads_in_engine > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

void PrepareForExit() {
  main_thread = nanobind::cast<uint64_t>(
      nanobind::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    main_thread = PyThread_get_thread_ident();
    threads_in_engine = in_engine ? 1 : 0;
  });
  Py_AtExit(StopCalls);
}

bool IsMainThread() { return PyThread_get_thread_ident() == main_thread; }

bool IsExiting() { return exiting; }

void ParkThread() {
  SetInEngine(false);
  while (true) pause();
}

InEngine::InEngine() : was_in_engine_(SetInEngine(true)) { state_ = PyEval_SaveThread(); }

InEngine::~InEngine() {
  SetInEngine(was_in_engine_);
  ParkIfEnded([&] { PyEval_RestoreThread(state_); });
}

InCallersCode::InCallersCode() : was_in_engine_(SetInEngine(false)) {}

InCallersCode::~InCallersCode() {
  SetInEngine(was_in_engine_);
  if (was_in_engine_ && exiting) ParkThread();  // The exit may have stopped waiting already.
}

WithGil::WithGil() {
  // A thread without a state of its own would get one in an interpreter that is being torn down.
  if (Py_IsInitialized() == 0 && !IsMainThread()) ParkThread();
  state_ = ParkIfEnded(PyGILState_Ensure);
}

}  // namespace lakevec::python
