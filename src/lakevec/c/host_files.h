// Adapts a host's lakevec_file_system to the engine's FileSystem, so that a table can lie in
// storage that only the host can reach.
#pragma once

#include <memory>

#include "lakevec/engine/support.h"
#include "lakevec/lakevec.h"

namespace lakevec::c {

// Takes ownership of the callbacks: their `release` runs when the file system and all its open
// files are gone, or at once if this throws because a required callback is missing.
std::shared_ptr<FileSystem> HostFileSystem(const lakevec_file_system& callbacks);

}  // namespace lakevec::c
