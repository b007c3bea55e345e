// What crosses between Python and the engine: calls, errors and arguments. Arrow data goes only
// through its C interface, in streams.h and results.h.
#pragma once

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <optional>
#include <vector>

#include "gil.h"
#include "lakevec/engine/dataset.h"
#include "lakevec/engine/support.h"

namespace lakevec::python {

namespace nb = nanobind;

using engine::Dataset;

using Names = std::vector<std::string>;
using Number = std::optional<int64_t>;
using Text = std::optional<std::string>;
using MaybeWhere = std::optional<nb::tuple>;
// One vector, or a matrix of them.
using Vectors = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;

inline Matrix ToMatrix(const Vectors& queries) {
  Require(queries.ndim() == 1 || queries.ndim() == 2, "the queries must be a vector or a matrix");
  const bool is_one = queries.ndim() == 1;
  return {queries.data(), is_one ? 1 : queries.shape(0), queries.shape(is_one ? 0 : 1)};
}

inline constexpr const char* kArrayCapsule = "arrow_array";
inline constexpr const char* kSchemaCapsule = "arrow_schema";
inline constexpr const char* kStreamCapsule = "arrow_array_stream";

template <typename T>
T* CapsuleContents(const nb::object& capsule, const char* name) {
  void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return static_cast<T*>(pointer);
}

// Returns object.name(), which may be the caller's code: see gil.h.
nb::object CallMethod(nb::handle object, const char* name);

// Makes every failure an instance of the matching class of lakevec.errors.
void TranslateErrors();

// One call into the engine. It runs without the GIL, shows progress, and stops at a signal.
class EngineCall {
 public:
  template <typename Body>
  static auto Run(Body body) {
    EngineCall call;
    std::optional<decltype(body(call.context_))> result;
    try {
      const InEngine in_engine;
      const Context::Scope scope(&call.context_);
      result.emplace(body(call.context_));
    } catch (...) {
      Reraise();
      throw CurrentError();
    }
    Reraise();
    return std::move(*result);
  }

  // As Run, for a body that returns an engine::Result. Issues its warnings in Python, and returns
  // its value.
  template <typename Body>
  static auto Operation(Body body) {
    auto result = Run(body);
    if (!result.warnings.empty()) Warn(result.warnings);
    return std::move(result.value);
  }

  // Keeps the exception being handled, which Python code raised, until this thread's call ends.
  static void DeferException();

 private:
  EngineCall();
  // Throws whatever a signal handler, or an iterator of data, raised during the call.
  static void Reraise();
  static void Warn(const std::vector<std::string>& warnings);

  ProgressLine progress_;
  Context context_;
};

// Calls an operation of `owner`, which is a Dataset or a Worker, and returns its value. The
// arguments must hold no Python object, since the operation runs without the GIL.
template <typename Owner, typename Method, typename... Arguments>
auto Invoke(const Owner& owner, Method method, const Arguments&... arguments) {
  return EngineCall::Operation(
      [&](Context& context) { return (owner.*method)(context, arguments...); });
}

// The floats as bytes, and their dimension.
nb::tuple ToTuple(const engine::QueryVectors& queries);

// `value` is what lakevec._filter.literal returns.
Literal ToLiteral(nb::handle value);
// `where` is what lakevec._filter.where returns.
std::optional<Where> ToWhere(const std::optional<nb::tuple>& where);

// Paths cross as bytes, since not every file name is text.
inline std::string ToString(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

std::shared_ptr<arrow::Field> ImportField(nb::handle field);

}  // namespace lakevec::python
