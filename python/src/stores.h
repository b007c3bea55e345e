// A file system that a Python object serves: see lakevec/_stores.py. It only reads, since neither
// pyarrow.fs nor fsspec can promise to create a file only if it is absent, which a commit needs.
#pragma once

#include "bridge.h"

namespace lakevec::python {

// Its calls take the GIL, on any thread. So no background thread may use it: closing a handle, a
// fork and the exit all wait for such a thread while they hold the GIL.
std::shared_ptr<FileSystem> ToFileSystem(nb::handle store);

}  // namespace lakevec::python
