#include "results.h"

#include <arrow/c/bridge.h>
#include <arrow/table.h>

#include <algorithm>
#include <array>
#include <map>

#include "bridge.h"

namespace lakevec::python {
namespace {

// What is used of pyarrow. The GIL guards it.
struct PyArrow {
  nb::object module = nb::module_::import_("pyarrow");
  nb::object import_schema = module.attr("Schema").attr("_import_from_c");
  nb::object import_batch = module.attr("RecordBatch").attr("_import_from_c");
  nb::object join_batches = module.attr("Table").attr("from_batches");
  // Converting a schema takes longer than converting a few rows, and the engine reuses its schemas.
  std::map<std::weak_ptr<arrow::Schema>, nb::object, std::owner_less<>> schemas;
};

// It is never destroyed, since Python is gone by then. An import may release the GIL, so the guard
// of a static's initializer could deadlock. Without one, a race only makes a spare copy.
PyArrow& LoadPyArrow() {
  static PyArrow* loaded = nullptr;
  if (loaded == nullptr) loaded = ParkIfEnded([] { return new PyArrow; });
  return *loaded;
}

// Returns function(arguments...), which may release the GIL: see gil.h.
template <typename... Objects>
nb::object CallPyArrow(const nb::object& function, const Objects&... arguments) {
  PyObject* result = ParkIfEnded(
      [&] { return PyObject_CallFunctionObjArgs(function.ptr(), arguments.ptr()..., nullptr); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// An ArrowSchema or an ArrowArray, which is released unless a consumer has taken it.
template <typename Struct>
struct Offered {
  Offered() = default;
  ~Offered() {
    if (value.release != nullptr) value.release(&value);
  }
  Offered(const Offered&) = delete;
  Offered& operator=(const Offered&) = delete;

  nb::int_ address() { return nb::int_(reinterpret_cast<uintptr_t>(&value)); }

  Struct value{};
};

// The C form of a batch is a struct array. arrow::ExportRecordBatch builds that array and its type
// on the way, which takes longer than exporting a few columns. So this owns the struct's parts
// instead.
struct ExportedColumns {
  explicit ExportedColumns(size_t count) : arrays(count), children(count) {}

  std::vector<Offered<ArrowArray>> arrays;
  std::vector<ArrowArray*> children;
  std::array<const void*, 1> buffers{};  // The struct has no nulls, and so no bitmap.
};

// column_at(i) is the array for field i of `schema`.
nb::object ExportBatch(const std::shared_ptr<arrow::Schema>& schema, int64_t rows,
                       const auto& column_at) {
  auto columns = std::make_unique<ExportedColumns>(schema->num_fields());
  for (int i = 0; i < schema->num_fields(); ++i) {
    columns->children[i] = &columns->arrays[i].value;
    Unwrap(arrow::ExportArray(*column_at(i), columns->children[i]));
  }
  Offered<ArrowArray> batch;
  batch.value = {.length = rows,
                 .n_buffers = std::ssize(columns->buffers),
                 .n_children = std::ssize(columns->children),
                 .buffers = columns->buffers.data(),
                 .children = columns->children.data(),
                 .release =
                     [](ArrowArray* self) {
                       delete static_cast<ExportedColumns*>(self->private_data);
                       self->release = nullptr;
                     },
                 .private_data = columns.release()};
  return CallPyArrow(LoadPyArrow().import_batch, batch.address(), Export(schema));
}

}  // namespace

nb::object Export(const std::shared_ptr<arrow::Schema>& schema) {
  PyArrow& pyarrow = LoadPyArrow();
  if (const auto known = pyarrow.schemas.find(schema); known != pyarrow.schemas.end())
    return known->second;
  Offered<ArrowSchema> offered;
  Unwrap(arrow::ExportSchema(*schema, &offered.value));
  nb::object imported = CallPyArrow(pyarrow.import_schema, offered.address());
  // These are freed only afterwards, since freeing a Python object can let another thread run.
  std::vector<nb::object> unused;
  std::erase_if(pyarrow.schemas, [&](const auto& entry) {
    const bool is_gone = entry.first.expired();
    if (is_gone) unused.push_back(entry.second);
    return is_gone;
  });
  pyarrow.schemas.emplace(schema, imported);
  return imported;
}

nb::object Export(const std::shared_ptr<arrow::RecordBatch>& batch) {
  if (!batch) return nb::none();
  return ExportBatch(batch->schema(), batch->num_rows(), [&](int i) { return batch->column(i); });
}

nb::object Export(const std::shared_ptr<arrow::Table>& table) {
  if (!table) return nb::none();
  const arrow::ChunkedArrayVector& columns = table->columns();
  nb::list batches;
  // A quick search has one chunk, and a TableBatchReader would add to its time noticeably.
  if (std::ranges::all_of(columns, [](const auto& own) { return own->num_chunks() == 1; })) {
    batches.append(ExportBatch(table->schema(), table->num_rows(),
                               [&](int i) -> auto& { return columns[i]->chunk(0); }));
  } else if (table->num_rows() == 0) {
    batches.append(Export(Unwrap(arrow::RecordBatch::MakeEmpty(table->schema()))));
  } else {
    for (const auto& batch : Unwrap(arrow::TableBatchReader(table).ToRecordBatches()))
      batches.append(Export(batch));
  }
  return CallPyArrow(LoadPyArrow().join_batches, batches);
}

}  // namespace lakevec::python
