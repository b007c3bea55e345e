#include "bridge.h"

#include <arrow/c/bridge.h>
#include <arrow/table.h>

namespace lakevec::python {
namespace {

std::vector<Literal> ToLiterals(nb::handle values) {
  std::vector<Literal> literals;
  for (const nb::handle value : values) literals.push_back(ToLiteral(value));
  return literals;
}

template <typename Struct>
nb::capsule ToCapsule(std::unique_ptr<Struct> exported, const char* name) {
  return {exported.release(), name, [](void* pointer) noexcept {
            const std::unique_ptr<Struct> owned(static_cast<Struct*>(pointer));
            if (owned->release != nullptr) owned->release(owned.get());  // No consumer took it.
          }};
}

// Schema::fingerprint would take longer than exporting the schema, but simple types have theirs
// ready. A fingerprint leaves out metadata and the names of nested fields.
nb::object SchemaKey(const arrow::Schema& schema) {
  if (schema.HasMetadata()) return nb::none();
  std::string key;
  for (const auto& field : schema.fields()) {
    const std::string& type = field->type()->fingerprint();
    if (type.empty() || field->HasMetadata() || field->type()->num_fields() > 0) return nb::none();
    key.append(field->name()).append(1, '\0').append(type).append(1, field->nullable() ? 1 : 0);
  }
  return nb::bytes(key.data(), key.size());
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

nb::tuple ExportedBatch::Capsules() const {
  auto schema = std::make_unique<ArrowSchema>();
  auto array = std::make_unique<ArrowArray>();
  Unwrap(arrow::ExportRecordBatch(*batch, array.get(), schema.get()));
  return nb::make_tuple(ToCapsule(std::move(schema), kSchemaCapsule),
                        ToCapsule(std::move(array), kArrayCapsule));
}

nb::tuple ExportedBatch::ArrayAndSchemaKey() const {
  auto array = std::make_unique<ArrowArray>();
  Unwrap(arrow::ExportRecordBatch(*batch, array.get()));
  const auto address = reinterpret_cast<uintptr_t>(array.get());
  return nb::make_tuple(SchemaKey(*batch->schema()), address,
                        ToCapsule(std::move(array), kArrayCapsule));
}

void DefineExportedBatch(nb::module_& module) {
  nb::class_<ExportedBatch>(module, "ExportedBatch")
      .def("__arrow_c_array__", [](const ExportedBatch& self, const nb::args& /*args*/,
                                   const nb::kwargs& /*kwargs*/) { return self.Capsules(); })
      .def("array_and_schema_key", &ExportedBatch::ArrayAndSchemaKey);
}

std::vector<ExportedBatch> Export(const std::shared_ptr<arrow::Table>& table) {
  // A quick search has one chunk, and a TableBatchReader would add a thirtieth to its time.
  arrow::ArrayVector whole;
  for (const auto& column : table->columns()) {
    if (column->num_chunks() == 1) whole.push_back(column->chunk(0));
  }
  if (std::ssize(whole) == table->num_columns())
    return {{arrow::RecordBatch::Make(table->schema(), table->num_rows(), std::move(whole))}};
  std::vector<ExportedBatch> batches;
  for (auto& batch : Unwrap(arrow::TableBatchReader(table).ToRecordBatches())) {
    batches.push_back({std::move(batch)});
  }
  if (batches.empty()) batches.push_back({Unwrap(arrow::RecordBatch::MakeEmpty(table->schema()))});
  return batches;
}

std::shared_ptr<arrow::Field> ImportField(nb::handle field) {
  const nb::object capsule = CallMethod(field, "__arrow_c_schema__");
  return Unwrap(arrow::ImportField(CapsuleContents<ArrowSchema>(capsule, kSchemaCapsule)),
                "the type", Errc::kInvalidArgument);
}

}  // namespace lakevec::python
