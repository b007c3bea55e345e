// Crossing between the engine and the interpreter, in a way that survives the interpreter's exit.
//
// Once Python has begun to exit, it ends any other thread that asks for the GIL, with pthread_exit.
// That unwinds the thread's stack, which aborts the process at the first destructor or catch-all
// handler of C++ code. So such a thread is parked for good instead, as Python 3.14 does itself.
// The process then runs its static destructors, and no call may still be at work in the engine:
// calls are cancelled at exit, and waited for.
#pragma once

#include <Python.h>
#include <cxxabi.h>

#include <utility>

namespace lakevec::python {

// To be called once, with the GIL, when the module is imported.
void PrepareForExit();

// Whether this is the thread on which Python runs signal handlers. It needs no GIL.
bool IsMainThread();

// Whether the interpreter has gone, so that calls must stop.
bool IsExiting();

[[noreturn]] void ParkThread();

// Returns function(), which may run Python code or wait for the GIL. If the exiting interpreter
// ends the thread meanwhile, the thread is parked instead.
template <typename Function>
auto ParkIfEnded(Function function) {
  try {
    return function();
  } catch (const abi::__forced_unwind&) {
    ParkThread();
  }
}

// While this lives, the thread works in the engine, without the GIL.
class InEngine {
 public:
  InEngine();
  ~InEngine();
  InEngine(const InEngine&) = delete;
  InEngine& operator=(const InEngine&) = delete;

 private:
  PyThreadState* state_;
  bool was_in_engine_;
};

// While this lives, the thread is in the caller's code, for which the exit does not wait.
class InCallersCode {
 public:
  InCallersCode();
  ~InCallersCode();
  InCallersCode(const InCallersCode&) = delete;
  InCallersCode& operator=(const InCallersCode&) = delete;

 private:
  bool was_in_engine_;
};

// Holds the GIL, on any thread.
class WithGil {
 public:
  WithGil();
  ~WithGil() { PyGILState_Release(state_); }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  InCallersCode outside_;
  PyGILState_STATE state_;
};

}  // namespace lakevec::python
