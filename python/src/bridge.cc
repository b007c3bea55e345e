#include "bridge.h"

#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>
#include <arrow/table.h>

#include "lakevec/ingest/load.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/search/search_options.h"

namespace lakevec::python {
namespace {

constexpr const char* kStreamCapsule = "arrow_array_stream";

template <typename T>
T* Contents(const nb::object& capsule, const char* name) {
  void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return static_cast<T*>(pointer);
}

std::vector<Literal> ToLiterals(nb::handle values) {
  std::vector<Literal> literals;
  for (const nb::handle value : values) {
    Literal& literal =
        literals.emplace_back(Literal{static_cast<Literal::Kind>(nb::cast<int>(value[0]))});
    if (literal.kind == Literal::Kind::kList) {
      literal.items = ToLiterals(value[1]);
    } else {
      literal.text = ToString(nb::cast<nb::bytes>(value[1]));
    }
  }
  return literals;
}

void Raise(const Error& error) {
  const nb::object exception =
      nb::module_::import_("lakevec.errors")
          .attr("_from_code")(static_cast<int>(error.code()), nb::bytes(error.what()));
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

}  // namespace

void TranslateErrors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      Raise(error);
    }
  });
}

Call::Call()
    : context_([this](const Progress& now) {
        progress_.Show(now);
        const nb::gil_scoped_acquire acquire;
        if (PyErr_CheckSignals() == 0) return true;
        signal_ = std::make_exception_ptr(nb::python_error());
        return false;
      }) {}

void Call::RaiseSignal() const {
  if (signal_) std::rethrow_exception(signal_);
}

std::vector<Input> ToInputs(nb::handle data) {
  std::vector<std::string> paths;
  for (const nb::handle path : data.attr("paths")) {
    paths.push_back(ToString(nb::cast<nb::bytes>(path)));
  }
  if (!paths.empty()) return FileInputs(paths);
  const nb::object capsule = data.attr("stream").attr("__arrow_c_stream__")();
  auto* stream = Contents<ArrowArrayStream>(capsule, kStreamCapsule);
  const auto batches = Call::Run([&](Context& /*context*/) {
    return Unwrap(arrow::ImportRecordBatchReader(stream), "cannot read the data",
                  Errc::kInvalidArgument);
  });
  return {StreamInput({batches, nb::cast<bool>(data.attr("is_matrix"))})};
}

nb::tuple ReadQueryBytes(nb::handle data, const Definition& definition) {
  const std::vector<Input> inputs = ToInputs(data);
  const std::vector<float> values =
      Call::Run([&](Context& context) { return ReadQueries(context, definition, inputs); });
  return nb::make_tuple(nb::bytes(values.data(), values.size() * sizeof(float)),
                        definition.stored[SearchedColumn(definition)].type.size);
}

std::optional<Where> ToWhere(const std::optional<nb::tuple>& where) {
  if (!where) return std::nullopt;
  return Where{ToString(nb::cast<nb::bytes>((*where)[0])), ToLiterals((*where)[1])};
}

nb::capsule Exported::Stream() const {
  auto stream = std::make_unique<ArrowArrayStream>();
  Unwrap(arrow::ExportRecordBatchReader(std::make_shared<arrow::TableBatchReader>(table),
                                        stream.get()));
  return {stream.release(), kStreamCapsule, [](void* pointer) noexcept {
            const std::unique_ptr<ArrowArrayStream> owned(static_cast<ArrowArrayStream*>(pointer));
            ArrowArrayStreamRelease(owned.get());  // Does nothing if a consumer took it.
          }};
}

std::shared_ptr<arrow::Field> ImportField(nb::handle field) {
  const nb::object capsule = field.attr("__arrow_c_schema__")();
  return Unwrap(arrow::ImportField(Contents<ArrowSchema>(capsule, "arrow_schema")), "the type",
                Errc::kInvalidArgument);
}

}  // namespace lakevec::python
