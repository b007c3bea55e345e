#include "bridge.h"

#include <arrow/c/bridge.h>

namespace lakevec::python {
namespace {

std::vector<Literal> ToLiterals(nb::handle values) {
  std::vector<Literal> literals;
  for (const nb::handle value : values) literals.push_back(ToLiteral(value));
  return literals;
}

// What Python code raised during this thread's current call.
thread_local std::exception_ptr raised;

void Raise(const Error& error) {
  const nb::object errors = nb::module_::import_("lakevec.errors");
  const nb::object exception = nb::steal(ParkIfEnded([&] {
    return PyObject_CallMethod(errors.ptr(), "_from_code", "iy", static_cast<int>(error.code()),
                               error.what());
  }));
  if (!exception.is_valid()) return;  // Python's own error from that call stays set.
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

}  // namespace

void TranslateErrors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    if (!thrown) ParkThread();  // Only the unwinding of pthread_exit has no exception object.
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      Raise(error);
    }
  });
}

nb::object CallMethod(nb::handle object, const char* name) {
  PyObject* result = ParkIfEnded([&] { return PyObject_CallMethod(object.ptr(), name, nullptr); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

EngineCall::EngineCall()
    : context_([this](const Progress& now) {
        progress_.Show(now);
        if (!IsMainThread()) return !IsExiting();
        const WithGil gil;
        if (PyErr_CheckSignals() == 0) return true;
        raised = std::make_exception_ptr(nb::python_error());
        return false;
      }) {}

void EngineCall::DeferException() { raised = std::current_exception(); }

void EngineCall::Reraise() {
  if (raised) std::rethrow_exception(std::exchange(raised, nullptr));
}

void EngineCall::Warn(const std::vector<std::string>& warnings) {
  std::vector<std::string> lines;
  for (const std::string& warning : warnings) lines.push_back(Printable(warning));
  const std::string text = Join(lines, "\n");
  const nb::object errors = nb::module_::import_("lakevec.errors");
  const nb::object none = nb::steal(
      ParkIfEnded([&] { return PyObject_CallMethod(errors.ptr(), "_warn", "s", text.c_str()); }));
  if (!none.is_valid()) throw nb::python_error();
}

nb::tuple ToTuple(const engine::QueryVectors& queries) {
  return nb::make_tuple(nb::bytes(queries.values.data(), queries.values.size() * sizeof(float)),
                        queries.dim);
}

Literal ToLiteral(nb::handle value) {
  if (nb::isinstance<nb::bytes>(value))
    return {Literal::Kind::kText, ToString(nb::borrow<nb::bytes>(value))};
  if (nb::isinstance<nb::int_>(value))
    return {Literal::Kind::kNumber, std::to_string(nb::cast<int64_t>(value))};
  const auto kind = static_cast<Literal::Kind>(nb::cast<int>(value[0]));
  if (kind == Literal::Kind::kList) return {kind, "", ToLiterals(value[1])};
  return {kind, ToString(nb::cast<nb::bytes>(value[1]))};
}

std::optional<Where> ToWhere(const std::optional<nb::tuple>& where) {
  if (!where) return std::nullopt;
  return Where{ToString(nb::cast<nb::bytes>((*where)[0])), ToLiterals((*where)[1])};
}

std::shared_ptr<arrow::Field> ImportField(nb::handle field) {
  const nb::object capsule = CallMethod(field, "__arrow_c_schema__");
  return Unwrap(arrow::ImportField(CapsuleContents<ArrowSchema>(capsule, kSchemaCapsule)),
                "the type", Errc::kInvalidArgument);
}

}  // namespace lakevec::python
