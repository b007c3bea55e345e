// Opening a catalog, and listing what it has. To open or create one of its tables, put it in the
// Place that Dataset takes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lakevec/catalog/catalog.h"
#include "lakevec/engine/result.h"

namespace lakevec::engine {

// Thread-safe, and cheap to copy.
class OpenedCatalog {
 public:
  // `location` is a REST server's URI, or a warehouse's folder.
  static Result<OpenedCatalog> Open(Context& context, const std::string& location,
                                    const Properties& options, const StorageOptions& storage);

  // Both are sorted.
  Result<std::vector<std::string>> Databases(Context& context) const;
  Result<std::vector<std::string>> Tables(Context& context, const std::string& database) const;

  const std::shared_ptr<const Catalog>& get() const { return catalog_; }

 private:
  explicit OpenedCatalog(std::shared_ptr<const Catalog> catalog) : catalog_(std::move(catalog)) {}

  std::shared_ptr<const Catalog> catalog_;
};

}  // namespace lakevec::engine
