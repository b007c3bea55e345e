// Binds the searches of one handle.
#pragma once

#include "bridge.h"

namespace lakevec::python {

// _search.py prepares their arguments, and table.py gives them their public form.
void DefineSearches(nb::module_& module, nb::class_<Dataset>& table);

}  // namespace lakevec::python
