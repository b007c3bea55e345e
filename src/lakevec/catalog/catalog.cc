#include "lakevec/catalog/catalog.h"

#include <array>

#include "lakevec/base/text.h"
#include "lakevec/catalog/catalog_options.h"
#include "lakevec/catalog/file_catalog.h"
#include "lakevec/catalog/rest_catalog.h"

namespace lakevec {
namespace {

constexpr auto kCatalogOptions = std::to_array<OptionInfo>({
    {"metastore", "rest for an http(s) URI, else filesystem", "Any other kind is refused"},
    {"uri", "", "The REST server, if the catalog's location is the name of its warehouse"},
    {"warehouse", "", "The name of a REST server's warehouse"},
    {"token", "", "A bearer token. Never shown."},
    {"token.provider", "bear, given a token", "Any other, such as dlf, is refused"},
    {"header.<name>", "", "Sent with each request. Never shown."},
    {"data-token.enabled", "false", "Takes S3's credentials from the server, and renews them"},
    {"table-default.<key>", "", "A table option, for new tables that do not set it"},
    {"s3.<key>, fs.s3a.<key>", "", "A storage option, for the catalog's tables"},
    {"rest.timeout", "60", "Seconds that a request may stall"},
    {"rest.max-attempts", "8", "For each request"},
    {"rest.ca-file", "The system's", "The certificates to trust"},
});

void CheckNamePart(std::string_view name, std::string_view kind) {
  Require(!Trim(name).empty() && name != "." && name != ".." && name.find('/') == name.npos &&
              Printable(name) == name,
          "'{}' cannot name a {}; use text without a slash or a control character", Printable(name),
          kind);
}

// The value of `metastore` that a location implies.
std::string MetastoreOf(std::string_view location) {
  const std::string lower = Lower(location);
  if (lower.starts_with("http://") || lower.starts_with("https://")) return "rest";
  if (lower.starts_with("thrift://")) return "hive";
  return lower.starts_with("jdbc:") ? "jdbc" : "filesystem";
}

}  // namespace

void CheckDatabaseName(std::string_view name) {
  CheckNamePart(name, "database");
  if (name == "sys") Fail(Errc::kUnsupported, "lakevec cannot use Paimon's system database, sys");
}

TableName TableName::Parse(std::string_view text) {
  // This message does not repeat a path, since a URI may hold a secret.
  Require(text.find('/') == text.npos,
          "in a catalog a table is named as database.table, and not by a path");
  const size_t dot = text.find('.');
  Require(dot != text.npos, "'{}' has no database; name a table as database.table",
          Printable(text));
  TableName name{std::string(text.substr(0, dot)), std::string(text.substr(dot + 1))};
  CheckDatabaseName(name.database);
  CheckNamePart(name.table, "table");
  if (name.table.find('$') != text.npos) {
    Fail(Errc::kUnsupported, "'{}' names a branch or a system table, which lakevec cannot open",
         text);
  }
  return name;
}

std::shared_ptr<const Catalog> Catalog::Open(std::string_view location, const Properties& options,
                                             const StorageOptions& storage) {
  const std::string uri = OptionOr(options, "uri", location);
  const std::string metastore = Lower(OptionOr(options, "metastore", MetastoreOf(uri)));
  if (metastore == "rest") {
    Properties all = options;
    if (uri != location) all.try_emplace("warehouse", location);
    return OpenRestCatalog(uri, all, storage);
  }
  if (metastore != "filesystem") {
    Fail(Errc::kUnsupported,
         "lakevec cannot use a catalog with metastore={}; it has the filesystem and rest catalogs. "
         "Such a catalog's tables can be read by their paths",
         Printable(metastore));
  }
  return OpenFileCatalog(location, options, storage);
}

std::span<const OptionInfo> CatalogOptionTable() { return kCatalogOptions; }

}  // namespace lakevec
