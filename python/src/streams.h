// Reading a caller's Arrow streams from inside the engine.
#pragma once

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include <memory>

namespace lakevec::python {

// Chains the items of a Python iterator into one reader. There must be at least one item, and each
// is an Arrow stream or the pair of capsules of one batch. Their schemas may differ; the reader
// reports the first. Call this with the GIL. The reader can be used without it.
std::shared_ptr<arrow::RecordBatchReader> ChainStreams(nanobind::handle streams);

}  // namespace lakevec::python
