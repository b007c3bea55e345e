// Reading a caller's Arrow streams from inside the engine.
#pragma once

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include <memory>

namespace lakevec::python {

// The batches of what a Python iterator yields: at least one Arrow stream, or pair of a batch's
// capsules. Their schemas may differ: the first is reported. To be called with the GIL; the result
// needs none.
std::shared_ptr<arrow::RecordBatchReader> ChainStreams(nanobind::handle streams);

}  // namespace lakevec::python
