#include "lakevec/engine/catalogs.h"

namespace lakevec::engine {

Result<OpenedCatalog> OpenedCatalog::Open(Context& context, const std::string& location,
                                          const Properties& options,
                                          const StorageOptions& storage) {
  return RunOperation(context,
                      [&] { return OpenedCatalog(Catalog::Open(location, options, storage)); });
}

Result<std::vector<std::string>> OpenedCatalog::Databases(Context& context) const {
  return RunOperation(context, [&] { return catalog_->Databases(); });
}

Result<std::vector<std::string>> OpenedCatalog::Tables(Context& context,
                                                       const std::string& database) const {
  return RunOperation(context, [&] { return catalog_->Tables(database); });
}

}  // namespace lakevec::engine
