// Paimon's REST catalog: a server names the tables and chooses their folders. See rest_table.h for
// what it does for each table.
#pragma once

#include "lakevec/catalog/catalog.h"

namespace lakevec {

std::shared_ptr<const Catalog> OpenRestCatalog(std::string_view uri, const Properties& options,
                                               const StorageOptions& storage);

}  // namespace lakevec
