// Paimon's file-system catalog: the table db.t is the folder <warehouse>/db.db/t.
#pragma once

#include "lakevec/catalog/catalog.h"

namespace lakevec {

std::shared_ptr<const Catalog> OpenFileCatalog(std::string_view warehouse,
                                               const Properties& options,
                                               const StorageOptions& storage);

}  // namespace lakevec
