// Reading a caller's Arrow streams from inside the engine.
#pragma once

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include <memory>

namespace lakevec::python {

// The batches of the Arrow streams that a Python iterator yields, of which there is at least one.
// Their schemas may differ: the first is reported. To be called with the GIL; the result needs
// none.
std::shared_ptr<arrow::RecordBatchReader> ChainStreams(nanobind::handle streams);

}  // namespace lakevec::python
