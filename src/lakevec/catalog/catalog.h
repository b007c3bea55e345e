// A catalog finds a table by its name. It is a warehouse folder, or a REST server that also decides
// the table's latest snapshot and schema. Immutable and thread-safe.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/base/option_info.h"
#include "lakevec/format/schema.h"
#include "lakevec/io/file_system.h"

namespace lakevec {

class RestTable;

// Nothing in Paimon's files says that a REST catalog has a table. So lakevec puts the catalog's URI
// in this option of each such table that it owns, and then refuses to change the table by its path.
inline constexpr const char* kCatalogOption = "lakevec.catalog";

struct TableName {
  // Reads "database.table". Throws kUnsupported for a branch or a system table.
  static TableName Parse(std::string_view text);
  std::string ToString() const { return database + "." + table; }

  std::string database;
  std::string table;
};

// Throws kInvalidArgument unless `name` can be that of a database, in a URL and as a folder.
void CheckDatabaseName(std::string_view name);

// How the caller wants a table's storage to be reached.
struct StorageAccess {
  StorageOptions options;             // They outrank the catalog's own.
  std::shared_ptr<FileSystem> files;  // If set, all I/O goes through it.
};

struct TableAddress {
  std::string location;
  std::shared_ptr<FileSystem> files;
  std::shared_ptr<const RestTable> server;  // Null unless a REST catalog has the table.
};

class Catalog {
 public:
  // `location` is a server's URI or a warehouse. `options` are spelt as Paimon's catalog options.
  // Throws kUnsupported for other kinds of catalog. No message shows a secret.
  static std::shared_ptr<const Catalog> Open(std::string_view location, const Properties& options,
                                             const StorageOptions& storage);
  virtual ~Catalog() = default;

  // Both are sorted. Tables throws kNotFound if there is no such database.
  virtual std::vector<std::string> Databases() const = 0;
  virtual std::vector<std::string> Tables(const std::string& database) const = 0;

  // Throws kNotFound if there is no such table.
  virtual TableAddress Find(const TableName& name, const StorageAccess& access) const = 0;
  // The address of a new table, whose database is made if it is missing. A server chooses the
  // folder and stores the schema, so an address with a server is that of an empty table. Otherwise
  // nothing has been stored.
  virtual TableAddress Allocate(const TableName& name, const Schema& schema,
                                const StorageAccess& access) const = 0;

  // The options that a new table gets unless it sets them.
  virtual Properties TableDefaults() const = 0;
};

// The catalog options that lakevec acts on.
std::span<const OptionInfo> CatalogOptionTable();

}  // namespace lakevec
