#include "lakevec/catalog/file_catalog.h"

#include <algorithm>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/text.h"
#include "lakevec/catalog/catalog_options.h"
#include "lakevec/catalog/file_snapshot_log.h"

namespace lakevec {
namespace {

constexpr std::string_view kDatabaseSuffix = ".db";

bool IsTableFolder(FileSystem& files, const std::string& folder) {
  return !ListNumberedFiles(files, folder + "/schema", "schema-").empty();
}

class FileCatalog final : public Catalog {
 public:
  FileCatalog(std::string_view warehouse, const Properties& options, const StorageOptions& storage)
      : table_defaults_(OptionsUnder(options, "table-default.")),
        storage_(OverlayStorageOptions(StorageOptionsIn(options), storage)),
        files_(FileSystemFor(warehouse, storage_)),
        warehouse_(files_->Resolve(warehouse, PathSource::kUser)) {}

  std::vector<std::string> Databases() const override {
    std::vector<std::string> names;
    for (const std::string& name : files_->List(warehouse_)) {
      if (!name.ends_with(kDatabaseSuffix) || IsFile(warehouse_ + "/" + name)) continue;
      names.push_back(name.substr(0, name.size() - kDatabaseSuffix.size()));
    }
    std::ranges::sort(names);
    return names;
  }

  std::vector<std::string> Tables(const std::string& database) const override {
    CheckDatabaseName(database);
    const std::string folder = FolderOf(database);
    std::vector<std::string> names = files_->List(folder);
    if (names.empty() && std::ranges::count(Databases(), database) == 0) {
      Fail(Errc::kNotFound, "the warehouse {} has no database '{}'", warehouse_, database);
    }
    ParallelIo(files_->remote(), names.size(), [&](size_t i) {
      const std::string path = folder + "/" + names[i];
      if (IsFile(path) || !IsTableFolder(*files_, path)) names[i].clear();
    });
    std::erase(names, "");
    return names;
  }

  TableAddress Find(const TableName& name, const StorageAccess& access) const override {
    TableAddress address = AddressOf(name, access);
    if (IsTableFolder(*address.files, address.location)) return address;
    Fail(Errc::kNotFound, "the warehouse {} has no table '{}'", warehouse_, name.ToString());
  }

  TableAddress Allocate(const TableName& name, const Schema& /*schema*/,
                        const StorageAccess& access) const override {
    return AddressOf(name, access);
  }

  Properties TableDefaults() const override { return table_defaults_; }

 private:
  std::string FolderOf(const std::string& database) const {
    return fmt::format("{}/{}{}", warehouse_, database, kDatabaseSuffix);
  }

  bool IsFile(const std::string& path) const {
    const std::optional<FileStatus> status = files_->Stat(path);
    return status && !status->is_folder;
  }

  TableAddress AddressOf(const TableName& name, const StorageAccess& access) const {
    TableAddress address{FolderOf(name.database) + "/" + name.table, access.files};
    if (address.files) return address;
    address.files =
        access.options.empty()
            ? files_
            : FileSystemFor(warehouse_, OverlayStorageOptions(storage_, access.options));
    return address;
  }

  const Properties table_defaults_;
  const StorageOptions storage_;
  const std::shared_ptr<FileSystem> files_;
  const std::string warehouse_;
};

}  // namespace

std::shared_ptr<const Catalog> OpenFileCatalog(std::string_view warehouse,
                                               const Properties& options,
                                               const StorageOptions& storage) {
  if (options.contains("lock.type") && OptionOr(options, "lock.enabled") != "false") {
    Fail(Errc::kUnsupported,
         "lakevec cannot take the lock that the catalog option lock.type names");
  }
  return std::make_shared<FileCatalog>(warehouse, options, storage);
}

}  // namespace lakevec
