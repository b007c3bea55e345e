// Hands the engine's results to pyarrow, through the Arrow C data interface, so that the user's
// pyarrow need not match the engine's Arrow. Results cross as single batches, and not as streams,
// since pyarrow aborts the process if Python ends a thread that is freeing a stream's reader
// (gil.h). All of these need the GIL.
#pragma once

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include <memory>

namespace lakevec::python {

// A pyarrow.Schema.
nanobind::object Export(const std::shared_ptr<arrow::Schema>& schema);
// A pyarrow.RecordBatch, or None if `batch` is null.
nanobind::object Export(const std::shared_ptr<arrow::RecordBatch>& batch);
// A pyarrow.Table of at least one batch, or None if `table` is null.
nanobind::object Export(const std::shared_ptr<arrow::Table>& table);

}  // namespace lakevec::python
