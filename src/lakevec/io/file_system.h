// All storage passes through this interface, so that tests can replace it. Files are immutable:
// they are created under a new name, read, and removed. Implementations are thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/base/byte_source.h"

namespace lakevec {

struct FileStatus {
  uint64_t size = 0;
  int64_t modified_nanos = 0;  // Since 1970.
  bool is_folder = false;

  bool operator==(const FileStatus&) const = default;
};

// An absolute path for a local path or a file: URI. Other schemes throw kUnsupported.
std::string ResolveLocalPath(std::string_view location);

class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // A location that a user or a table's metadata gave, as the path that the other calls take.
  virtual std::string Resolve(std::string_view location) const {
    return ResolveLocalPath(location);
  }

  // Empty if nothing is there.
  virtual std::optional<FileStatus> Stat(const std::string& path) = 0;
  // The names in a folder, sorted. Empty if there is no such folder.
  virtual std::vector<std::string> List(const std::string& folder) = 0;
  // Throws kNotFound if there is no such file.
  virtual std::shared_ptr<const ByteSource> Open(const std::string& path) = 0;

  // Writing makes the folders on the way. A new name is durable once its folder is synced.
  virtual std::unique_ptr<ByteSink> Create(const std::string& path) = 0;
  virtual void Copy(const std::string& from, const std::string& to) = 0;
  virtual void SyncFolder(const std::string& folder) = 0;

  // Makes the whole file appear at once and durably, or returns false if the name is taken.
  virtual bool CreateIfAbsent(const std::string& path, std::string_view contents) = 0;
  // Replaces a hint file at once. It need not be durable.
  virtual void Overwrite(const std::string& path, std::string_view contents) = 0;
  // Removes a file or an empty folder. Does nothing if it is absent, or a folder in use.
  virtual void Remove(const std::string& path) = 0;
};

std::shared_ptr<FileSystem> LocalFileSystem();

std::string ParentOf(const std::string& path);

}  // namespace lakevec
