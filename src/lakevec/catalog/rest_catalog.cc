#include "lakevec/catalog/rest_catalog.h"

#include <algorithm>
#include <set>

#include "lakevec/base/context.h"
#include "lakevec/catalog/catalog_options.h"
#include "lakevec/catalog/renewed_storage.h"
#include "lakevec/catalog/rest_json.h"
#include "lakevec/catalog/rest_table.h"
#include "lakevec/io/http.h"

namespace lakevec {
namespace {

class RestCatalog final : public Catalog {
 public:
  RestCatalog(std::string_view uri, const Properties& options, const StorageOptions& storage)
      : client_(std::make_shared<RestClient>(uri, options)),
        storage_(OverlayStorageOptions(StorageOptionsIn(client_->options()), storage)),
        uses_data_tokens_(OptionIsOn(client_->options(), "data-token.enabled")) {}

  std::vector<std::string> Databases() const override {
    return ListAll({"list the databases", "/databases"}, "databases");
  }

  std::vector<std::string> Tables(const std::string& database) const override {
    CheckDatabaseName(database);
    return ListAll({fmt::format("list the tables of '{}'", database), TablesPath(database)},
                   "tables");
  }

  TableAddress Find(const TableName& name, const StorageAccess& access) const override {
    return AddressOf(std::make_shared<RestTable>(client_, name), access);
  }

  TableAddress Allocate(const TableName& name, const Schema& schema,
                        const StorageAccess& access) const override {
    if (schema.options.contains("path")) {
      Fail(Errc::kUnsupported,
           "lakevec cannot create an external table, as the option path asks; create the table by "
           "its path, and register it with another engine");
    }
    const auto table = Register(name, schema);
    try {
      return AddressOf(table, access);
    } catch (...) {
      CleanUp([&] { table->DropIfEmpty(); });
      throw;
    }
  }

  Properties TableDefaults() const override {
    return OptionsUnder(client_->options(), "table-default.");
  }

 private:
  // Follows the pages of a listing, whose names are under `key`.
  std::vector<std::string> ListAll(const RestRequest& first, const char* key) const {
    std::set<std::string> names;
    std::set<std::string> tokens;
    for (RestRequest request = first;;) {
      const std::string token = Ask(*client_, request, [&](const Json& json) {
        const auto page = GetOptional<std::vector<std::string>>(json, key);
        if (!page || page->empty()) return std::string();
        names.insert(page->begin(), page->end());
        return GetOptional<std::string>(json, "nextPageToken").value_or("");
      });
      if (token.empty()) return {names.begin(), names.end()};
      if (!tokens.insert(token).second) client_->FailMalformed(request);  // It would never end.
      request.path = first.path + "?pageToken=" + EncodeUrl(token);
    }
  }

  bool Has(const TableName& name) const try {
    const RestTable table(client_, name);
    return true;
  } catch (const Error& error) {
    if (error.code() != Errc::kNotFound) throw;
    return false;
  }

  void CreateDatabase(const std::string& name) const {
    const RestReply reply =
        client_->Call({fmt::format("create the database '{}'", name), "/databases", "POST",
                       WriteJson({{"name", name}, {"options", Json::object()}})});
    if (reply.status != 409) reply.BodyOrThrow();
  }

  std::shared_ptr<const RestTable> Register(const TableName& name, Schema schema) const {
    // Asking first is what lets a conflict after a lost reply be taken for our own first attempt.
    if (Has(name)) FailTaken(name);
    schema.options[kCatalogOption] = client_->uri();
    Json description = Json::parse(schema.Encode());
    for (const char* key : {"version", "id", "highestFieldId", "timeMillis"})
      description.erase(key);
    const Json identifier = {{"database", name.database}, {"object", name.table}};
    const RestRequest request{fmt::format("create the table '{}'", name.ToString()),
                              TablesPath(name.database), "POST",
                              WriteJson({{"identifier", identifier}, {"schema", description}})};
    RestReply reply = client_->Call(request);
    if (reply.status == 404) {
      CreateDatabase(name.database);
      reply = client_->Call(request);
    }
    if (!reply.error) return std::make_shared<RestTable>(client_, name);
    if (reply.in_doubt && Has(name)) {
      auto table = std::make_shared<RestTable>(client_, name);
      if (table->WasCreatedWith(schema) && !table->LatestSnapshot()) return table;
    }
    if (reply.status == 409) FailTaken(name);
    throw Error(*reply.error);
  }

  [[noreturn]] void FailTaken(const TableName& name) const {
    Fail(Errc::kAlreadyExists,
         "the catalog at {} already has the table '{}'; open it and upsert, or choose another name",
         client_->uri(), name.ToString());
  }

  TableAddress AddressOf(const std::shared_ptr<const RestTable>& table,
                         const StorageAccess& access) const {
    const std::string& location = table->location();
    std::shared_ptr<FileSystem> files = access.files;
    const StorageOptions storage = OverlayStorageOptions(storage_, access.options);
    // As in Java, an external table is reached with the caller's own credentials.
    if (!files && uses_data_tokens_ && !table->is_external() && IsS3Location(location)) {
      files = RenewedStorage([table, storage] {
        const DataToken token = table->FetchDataToken();
        const StorageOptions all = OverlayStorageOptions(storage, StorageOptionsIn(token.options));
        return StorageLease{FileSystemFor(table->location(), all), token.expires_millis};
      });
    }
    if (!files) files = FileSystemFor(location, storage);
    return {files->Resolve(location, PathSource::kMetadata), files, table};
  }

  const std::shared_ptr<const RestClient> client_;
  const StorageOptions storage_;
  const bool uses_data_tokens_;
};

}  // namespace

std::shared_ptr<const Catalog> OpenRestCatalog(std::string_view uri, const Properties& options,
                                               const StorageOptions& storage) {
  return std::make_shared<RestCatalog>(uri, options, storage);
}

}  // namespace lakevec
