#include "bridge.h"

#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>
#include <arrow/table.h>

#include "lakevec/ingest/input_files.h"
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

// What Python code raised during this thread's current call.
thread_local std::exception_ptr raised;

// The batches of the Arrow streams that a Python iterator yields, of which there is at least one.
// Their schemas may differ: the first is reported.
class StreamChain final : public arrow::RecordBatchReader {
 public:
  explicit StreamChain(nb::handle streams) : streams_(nb::iter(streams)), current_(Import()) {
    schema_ = current_->schema();
  }
  ~StreamChain() override {
    const nb::gil_scoped_acquire acquire;
    streams_.reset();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    for (*batch = nullptr; current_;) {
      ARROW_RETURN_NOT_OK(current_->ReadNext(batch));
      if (*batch) break;
      const nb::gil_scoped_acquire acquire;
      try {
        current_ = Import();
      } catch (const nb::python_error&) {
        raised = std::current_exception();
        return arrow::Status::Invalid("its iterator failed");
      }
    }
    return arrow::Status::OK();
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> Import() {
    const nb::object next = nb::builtins()["next"](streams_, nb::none());
    if (next.is_none()) return nullptr;
    const nb::object capsule = next.attr("__arrow_c_stream__")();
    auto* stream = Contents<ArrowArrayStream>(capsule, kStreamCapsule);
    const nb::gil_scoped_release release;  // The producer may need Python on another thread.
    return Readable(arrow::ImportRecordBatchReader(stream));
  }

  nb::object streams_;
  std::shared_ptr<arrow::RecordBatchReader> current_;
  std::shared_ptr<arrow::Schema> schema_;
};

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
        raised = std::make_exception_ptr(nb::python_error());
        return false;
      }) {}

void Call::Reraise() {
  if (raised) std::rethrow_exception(std::exchange(raised, nullptr));
}

std::vector<Input> ToInputs(nb::handle data) {
  const auto options = nb::cast<ReadOptions>(data.attr("reading"));
  std::vector<std::string> paths;
  for (const nb::handle path : data.attr("paths")) {
    paths.push_back(ToString(nb::cast<nb::bytes>(path)));
  }
  if (!paths.empty()) {
    return Call::Run([&](Context& /*context*/) { return FileInputs(paths, options); });
  }
  return {StreamInput({.batches = std::make_shared<StreamChain>(data.attr("streams")),
                       .is_matrix = nb::cast<bool>(data.attr("is_matrix")),
                       .marks_problems = nb::cast<bool>(data.attr("marks_problems"))},
                      options)};
}

nb::tuple ReadQueryBytes(nb::handle data, const Definition& definition) {
  const std::vector<Input> inputs = ToInputs(data);
  const std::vector<float> values =
      Call::Run([&](Context& context) { return ReadQueries(context, definition, inputs); });
  return nb::make_tuple(nb::bytes(values.data(), values.size() * sizeof(float)),
                        SearchedDimension(definition));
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
