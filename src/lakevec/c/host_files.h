#pragma once

#include <memory>

#include "lakevec/io/file_system.h"
#include "lakevec/lakevec.h"

namespace lakevec::c {

// Storage through a host's callbacks. It releases them, also if it throws because some are missing.
std::shared_ptr<FileSystem> HostFileSystem(const lakevec_file_system& callbacks);

}  // namespace lakevec::c
