// The parts of a table's place that may be stored, or sent to another process. Only what is known
// to hold no secret is kept.
#pragma once

#include <string>

#include "lakevec/format/properties.h"
#include "lakevec/io/file_system.h"

namespace lakevec::engine {

// An http(s) URL without its user, password and query. Any other location stays as it is.
std::string PublicLocation(const std::string& location);

StorageOptions PublicStorageOptions(const StorageOptions& options);
Properties PublicCatalogOptions(const Properties& options);

}  // namespace lakevec::engine
