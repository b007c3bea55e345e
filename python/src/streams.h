// Lets the engine read a caller's data: files by path, or Arrow streams that Python code produces.
#pragma once

#include "bridge.h"

namespace lakevec::python {

// `data` is a lakevec._data.Data. Call this with the GIL. The result can be read without it.
engine::Data ToData(nb::handle data);

}  // namespace lakevec::python
