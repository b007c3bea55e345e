// Binds the operations of a search that is divided among processes.
#pragma once

#include "bridge.h"

namespace lakevec::python {

// Planning, workers and the split's codec. splits.py gives them their public form.
void DefineSplits(nb::module_& module, nb::class_<Dataset>& table);

}  // namespace lakevec::python
